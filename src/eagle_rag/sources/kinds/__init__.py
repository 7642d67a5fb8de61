"""The kinds of source. Each is imported only when an address names it."""

import os
import re
from importlib import import_module

from eagle_rag.errors import BadRequest
from eagle_rag.plugins import Plugins
from eagle_rag.sources.kind import Source
from eagle_rag.sources.kinds.folder import Folder

_BUILT_IN = {
    "s3": "s3.Bucket",
    "rclone": "rclone.Remote",
    **dict.fromkeys(("dav", "davs"), "dav.Share"),
    **dict.fromkeys(("git+http", "git+https", "git+ssh", "git+file"), "git.Repository"),
    **dict.fromkeys(("imap", "imaps"), "imap.Mailbox"),
    **dict.fromkeys(("http", "https"), "site.Site"),
}
_SCHEME = re.compile(r"(?i)([a-z][a-z0-9+.-]+)://|(rclone):")


def scheme_of(place: str | os.PathLike[str]) -> str | None:
    """None for a folder."""
    found = _SCHEME.match(place) if isinstance(place, str) else None
    return (found[1] or found[2]).lower() if found else None


def kind_of(place: str | os.PathLike[str], plugins: Plugins) -> type[Source]:
    if (scheme := scheme_of(place)) is None:
        return Folder
    offers = (subscriber.call() or {} for subscriber in plugins.subscribers("source_kinds"))
    added: dict[str, type[Source]] = {
        name: kind for offer in offers for name, kind in offer.items()
    }
    if scheme in _BUILT_IN:
        module, _, name = _BUILT_IN[scheme].partition(".")
        added[scheme] = getattr(import_module(f"{__name__}.{module}"), name)
    if scheme not in added:
        known = ", ".join(sorted({*_BUILT_IN, *added}))
        raise BadRequest(f"There is no kind of source {scheme!r}. There are: {known}.")
    return added[scheme]
