"""Which namespace a call works in. Each has its own knowledge bases and its own index."""

import re

from eagle_rag.config import NAMESPACE, Settings
from eagle_rag.errors import BadRequest, Forbidden


def resolve_namespace(settings: Settings, present: str, wanted: str | None) -> str:
    if wanted is None or wanted == present:
        return present
    if not settings.plugins.allow_namespace_override:
        raise Forbidden(
            f"This service works in the namespace {present!r}. "
            "To name another, set plugins.allow_namespace_override."
        )
    if not re.fullmatch(NAMESPACE, wanted):
        raise BadRequest("A namespace has lower-case letters, digits and underscores.")
    return wanted
