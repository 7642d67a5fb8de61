"""Check a model's answer while it streams: number its sources from 1, and mark what they lack."""

import re
from collections.abc import Sequence
from itertools import pairwise

from eagle_rag.answer.citations import cite
from eagle_rag.answer.evidence import Evidence, Source
from eagle_rag.answer.markers import CITED, Markers
from eagle_rag.answer.statements import statements
from eagle_rag.answer.support import Support
from eagle_rag.records import Citation, Hit
from eagle_rag.terms import terms

UNSUPPORTED = " [unsupported]"
_MARKERS = "(?: ?\ue000\\d+\ue001)*"
_NO_ABBREVIATION = (
    r"(?<!\b[A-Za-z])(?<!\bvs)(?<!\bInc)(?<!\bapprox)(?<![\s#]\d)(?<!^\d)(?<!\s[0-3]\d)"
)
_END = re.compile(
    rf"```.*?(?:```|\Z)|(?P<end>{_NO_ABBREVIATION}[.!?][\"'”)*]*{_MARKERS}(?=\s+[^\sa-z\ue000])"
    rf"|[。！？]{_MARKERS}(?=[^\ue000 ])|(?<=\S)(?=\s*\n))",
    re.S,
)
_BORROWED = 0.7  # the share of an uncited text's terms that ties it to a source


class Checker:
    def __init__(self, evidence: Evidence, question: str) -> None:
        self._sources, self._support = evidence.sources, Support(evidence, question)
        self._markers = Markers(evidence.sources)
        self._settled = self._open = ""
        self._sent = self._waiting = 0  # characters, and whole sentences in `_open`
        self._claims: dict[int, str] = {}  # by source, in the order of their first citation
        self.unsupported: list[str] = []

    @property
    def cites(self) -> bool:
        return bool(CITED.search(self._settled + self._open))

    @property
    def text(self) -> str:
        return self._numbered(self._settled).lstrip()

    def feed(self, piece: str) -> None:
        self._open += self._markers.feed(piece)
        self._settle(is_over=False)

    def finish(self) -> None:
        self._open = (self._open + self._markers.finish()).rstrip() + "\n"
        self._settle(is_over=True)
        self._settled, self._open = (self._settled + self._open).rstrip(), ""
        if (
            not self.cites
            and not self.unsupported
            and (source := self._borrowed_from(self._settled))
        ):
            self._claims[source.number] = self._settled
            self._settled += f" \ue000{source.number}\ue001"

    def take(self) -> str:
        """What is new, up to where a mark may yet have to go."""
        ends = self._ends()
        ready = self._numbered(
            self._settled + self._open[: ends[0] if ends else None].rstrip(" |\t\n")
        ).lstrip()
        new, self._sent = ready[self._sent :], max(self._sent, len(ready))
        return new

    def citations(self) -> list[Citation]:
        among = [source.hits[0] for source in self._sources]
        cited = (
            (self._sources[n - 1], self._claims.get(n, "")) for n in self._order(self._settled)
        )
        return [_cite(number, *each, among) for number, each in enumerate(cited, 1)]

    def _ends(self) -> list[int]:
        ends = (found.end() for found in _END.finditer(self._open) if found["end"] is not None)
        return sorted({end for end in ends if self._open[:end].strip()})

    def _settle(self, is_over: bool) -> None:
        """A sentence in doubt holds up the stream, as a later one may cite or calculate for it."""
        ends = self._ends()
        if len(ends) == self._waiting and not is_over:
            return
        sentences = [self._open[start:end] for start, end in pairwise([0, *ends])]
        every = self._named(self._settled + "".join(sentences))
        read = [(each, CITED.sub("", each), self._named(each)) for each in sentences]
        for _, plain, cited in read[1:] + read[:0:-1]:
            self._support.lacking(plain, cited or every)
        self._waiting = len(read)
        for sentence, plain, cited in read:
            length = len(sentence)
            if self._support.lacking(plain, cited or every):
                if not is_over:
                    return
                source = None if cited else self._borrowed_from(plain)
                if source and not self._support.lacking(plain, cited := [source]):
                    sentence += f" \ue000{source.number}\ue001"
                else:
                    self.unsupported.append(" ".join(plain.split()).replace(" .", "."))
                    # After a row's last pipe, Markdown would drop it.
                    sentence = re.sub(r"(?= \|\Z)|(?<! \|)\Z", UNSUPPORTED, sentence, count=1)
            for source in cited:
                self._claims[source.number] = f"{self._claims.get(source.number, '')} {plain}"
            self._settled, self._open = self._settled + sentence, self._open[length:]
            self._waiting -= 1

    def _named(self, text: str) -> list[Source]:
        return [self._sources[number - 1] for number in self._order(text)]

    def _order(self, text: str) -> list[int]:
        return list(dict.fromkeys(map(int, CITED.findall(text))))

    def _numbered(self, text: str) -> str:
        order = self._order(text)
        return CITED.sub(lambda found: f"[{order.index(int(found[1])) + 1}]", text)

    def _borrowed_from(self, text: str) -> Source | None:
        """Small models forget to cite."""
        said = set(terms(text))
        shared = [len(said.intersection(terms(source.text))) for source in self._sources]
        best = max(shared, default=0)
        return self._sources[shared.index(best)] if said and best >= _BORROWED * len(said) else None


def _cite(number: int, source: Source, claim: str, among: Sequence[Hit]) -> Citation:
    """With the statement of the source that is closest to the claim. Its figures count most."""
    said = set(terms(claim))

    def closeness(text: str) -> int:
        return sum(
            3 if term[0].isdigit() and len(term) != 4 else 1
            for term in said.intersection(terms(text))
        )

    if source.is_a_query:
        return cite(number, source.hits[0], source.text, among)
    quotes = [(closeness(s.shown), hit, s.quote) for hit in source.hits for s in statements(hit)]
    _, hit, quote = max(quotes, key=lambda each: each[0], default=(0, source.hits[0], ""))
    return cite(number, hit, quote, among)
