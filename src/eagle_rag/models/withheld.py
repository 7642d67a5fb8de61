"""An encoder that may not be called, because no setting names its server any more."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from eagle_rag.errors import Unavailable


@dataclass(frozen=True, slots=True)
class WithheldEncoder:
    identity: str
    address: str

    def encode(self, texts: Sequence[str]) -> NoReturn:
        self.probe()

    def encode_query(self, text: str) -> NoReturn:
        self.probe()

    def familiarity(self, text: str) -> float:
        return 1

    def probe(self) -> NoReturn:
        reason = (
            f"this knowledge base was embedded at {self.address}, which embedding.text no longer "
            "names; name it again, or run `eagle-rag kb rebuild`"
        )
        raise Unavailable("encoder", reason, certain=True)
