"""Build the parts that the settings choose, and hand each what it uses.

Building them opens, loads and connects nothing. Only the service and Celery's entry point see this.
"""

from typing import TYPE_CHECKING

from eagle_rag.config import Settings
from eagle_rag.wiring.parts import Parts, part

if TYPE_CHECKING:
    from eagle_rag.wiring.workshop import Workshop


class Wiring(Parts):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, lambda: self.workshop.plan)

    @part
    def workshop(self) -> "Workshop":
        from eagle_rag.wiring.workshop import Workshop

        return Workshop(self)

    def close(self) -> None:
        if "workshop" in vars(self):
            self.workshop.close()
        super().close()
