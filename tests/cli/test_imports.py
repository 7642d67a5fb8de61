"""Imports are most of a command's time, so one that only reads must not load what runs jobs."""

import re

import pytest

HEAVY = {"eagle_rag.wiring.workshop", "sqlalchemy.dialects.postgresql", "PIL", "yaml"}


@pytest.mark.parametrize(
    ("words", "also"), [(["docs", "list"], {"numpy", "loguru"}), (["search", "otters"], set())]
)
def test_a_reading_command_loads_only_what_it_uses(rag, command, words, also):
    rag.ingest_text("Otters hold hands.", source="otters.txt")
    done = command(*words, PYTHONPROFILEIMPORTTIME="1")
    loaded = set(re.findall(r"(?m)^import time:.*\| +(\S+)$", done.stderr))
    assert "otters.txt" in done.stdout and "sqlalchemy" in loaded
    assert not loaded & (HEAVY | also)
