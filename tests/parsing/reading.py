"""Read a whole file as the pipeline does: survey, every slice, and OCR if asked."""

import json
import pickle
from dataclasses import dataclass, field

import pytest

from eagle_rag import parsing
from eagle_rag.config.parsing import Parsing
from eagle_rag.errors import BadFile
from eagle_rag.records import Survey


@dataclass
class Read:
    survey: Survey
    passages: list = field(default_factory=list)
    outline: list = field(default_factory=list)
    scans: list = field(default_factory=list)
    problems: list = field(default_factory=list)
    slices: int = field(default=0, compare=False)

    @property
    def text(self):
        return "\n\n".join(passage.text for passage in self.passages)

    def holding(self, phrase):
        (passage,) = [passage for passage in self.passages if phrase in passage.text]
        return passage


def read(path, name=None, ocr=False, **settings):
    name, settings = name or path.name, Parsing(**settings)
    found, resume = Read(parsing.survey(path, name, settings)), None
    while True:
        reading = parsing.read(path, name, found.survey, settings, resume)
        reading = pickle.loads(pickle.dumps(reading))
        found.slices += 1
        for part in ("passages", "outline", "scans", "problems"):
            getattr(found, part).extend(getattr(reading, part))
        if (resume := json.loads(json.dumps(reading.resume))) is None:
            break
    for page in found.scans if ocr else ():
        known = "\n".join(passage.text for passage in found.passages if passage.page == page)
        found.passages += parsing.ocr(path, found.survey, page, settings, known)
    return found


def read_text(folder, name, content, encoding="utf-8"):
    path = folder / "stored"
    path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
    return read(path, name)


def refusal(path, **settings):
    with pytest.raises(BadFile) as raised:
        read(path, **settings)
    return raised.value
