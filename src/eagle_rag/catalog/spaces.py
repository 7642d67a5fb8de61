"""Which vector collections a knowledge base has. Vectors of two models never share one."""

import hashlib
from dataclasses import dataclass

from eagle_rag.catalog.bases import Base
from eagle_rag.models import TextEncoder
from eagle_rag.parts import Parts
from eagle_rag.plugins.encoders import EncoderRegistry

TEXT, VISUAL = "text", "visual"


def model_key(identity: str) -> str:
    return hashlib.sha256(identity.encode()).hexdigest()[:12]


def collection_name(purpose: str, identity: str) -> str:
    return f"eagle_{purpose}_{model_key(identity)}"


@dataclass(frozen=True, slots=True)
class Space:
    purpose: str  # TEXT, or a plugin's specialised collection
    encoder: TextEncoder

    @property
    def collection(self) -> str:
        return collection_name(self.purpose, self.encoder.identity)


def serving(parts: Parts, base: Base, purpose: str = TEXT) -> Space:
    """The space that queries use."""
    own = EncoderRegistry(parts.plugins).for_collection(purpose)
    return Space(purpose, own or parts.encoder(base.encoder))


def written(parts: Parts, base: Base, purpose: str) -> list[Space]:
    """The spaces that a new chunk enters: during a change of model, the next one too."""
    found = [serving(parts, base, purpose)]
    if base.next_encoder and not EncoderRegistry(parts.plugins).for_collection(purpose):
        found.append(Space(purpose, parts.encoder(base.next_encoder)))
    return found
