"""Vector spaces: which collections a knowledge base has. Vectors of two models never share one."""

from dataclasses import dataclass

from eagle_rag.catalog.bases import Base
from eagle_rag.catalog.vectors import model_key
from eagle_rag.models import TextEncoder, VisualEncoder
from eagle_rag.models.text_encoders import TextEncoders
from eagle_rag.plugins import Plugins
from eagle_rag.plugins.encoders import encoder_for

TEXT, VISUAL = "text", "visual"


def collection_name(purpose: str, identity: str) -> str:
    return f"eagle_{purpose}_{model_key(identity)}"


@dataclass(frozen=True, slots=True)
class Space:
    purpose: str  # TEXT, or a plugin's specialised collection
    encoder: TextEncoder

    @property
    def collection(self) -> str:
        return collection_name(self.purpose, self.encoder.identity)


@dataclass(frozen=True, slots=True)
class Spaces:
    encoders: TextEncoders
    plugins: Plugins
    visual: VisualEncoder | None

    def serving(self, base: Base, purpose: str = TEXT) -> Space:
        """The space that queries use."""
        own = encoder_for(self.plugins, purpose)
        return Space(purpose, own or self.encoders(base.encoder))

    def written(self, base: Base, purpose: str) -> list[Space]:
        """The spaces that a new chunk enters: during a change of model, the next one too."""
        found = [self.serving(base, purpose)]
        if base.next_encoder and not encoder_for(self.plugins, purpose):
            found.append(Space(purpose, self.encoders(base.next_encoder)))
        return found
