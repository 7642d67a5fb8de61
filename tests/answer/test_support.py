"""Which figures count as supported."""

import pytest

from tests.answer.writing import writing
from tests.providers import Provider, say

TEXT = """Results (in millions of dollars)

| | 2022 | 2021 |
|---|---|---|
| Revenue | 46,298 | 51,761 |
| Capital expenditure | (1,577) | (1,373) |
| Leases | 19 | 17 |

Margin was 21.4%. We had 93,516 staff in forty-two lands. Der Preis ist 1.234,50 Euro.
"""


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    with Provider() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("EAGLE_RAG_HOME", str(tmp_path_factory.mktemp("home")))
        with writing(server, {"3M 10-K.md": TEXT}) as rag:

            def is_supported(text):
                server.then(say(text))
                return not rag.ask("How did the year go?").unsupported

            yield is_supported


@pytest.mark.parametrize(
    "text",
    [
        "Revenue was $46,298 million in FY2022 [S1].",
        "3M's 10-K shows revenue of $46.3 billion. [S1]",
        "Capital expenditure was $1.58bn [S1].",
        "It had about 93,000 staff in 42 lands [S1].",
        "The price is €1,234.50 [S1].",
        "Step 1: see (2) that 2021–22 brought 46,298 [Source S1].",
        "Revenue fell from $51,761 million to $46,298 million, or by 10.6% [S1].",
        "The ratio is (1,577 + 1,373) / 2 / 46,298 × 100 = 3.19% [S1]. So 3.2% went on plant.",
        "It spent **3.41%** of revenue.\n\n- 1,577 / 46,298 = 3.41%\n\nSee the results [S1].",
        "Revenue was 46,298. It had been 51,761 [S1].",
        "1. Margin: 21% [S1]\n2. Staff: 93,516 [S1]",
    ],
)
def test_supported(check, text):
    assert check(text)


@pytest.mark.parametrize(
    "text",
    [
        "Revenue was $46,289 million [S1].",
        "Revenue was $46,298 billion [S1].",
        "Revenue was about $46.4 billion [S1].",
        "Revenue was $46,298 million in 2019 [S1].",
        "Margin was 19% [S1].",
        "收入为999欧元[S1]。",
        "Its code is AB-9999 [S1].",
        "That makes 46,298 + 100 = 46,398 [S1].",
        "Revenue fell by 10.6% [S1].",
        "The ratio is 1,577 / 46,298 = 3.9% [S1].",
        "The ratio is 1,977 / 46,298 = 4.3% [S1].",
        "It had 90,000 staff [S1].",
    ],
)
def test_unsupported(check, text):
    assert not check(text)
