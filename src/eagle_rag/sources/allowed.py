"""The paths on the server that a remote caller may name."""

from collections.abc import Callable
from pathlib import Path

from eagle_rag.access.rights import Access
from eagle_rag.catalog.unseen import unseen_by
from eagle_rag.config import Settings
from eagle_rag.db import Database
from eagle_rag.errors import BadRequest, Forbidden
from eagle_rag.ingest.sources import source_of


def path_check(settings: Settings, db: Database, access: Access) -> Callable[[str], Path]:
    """A function that resolves the paths which a remote caller names, or refuses them.

    They must lie in `server.allowed_folders`, and feed nothing that is out of its sight.
    """
    folders = [folder.expanduser().resolve() for folder in settings.server.allowed_folders]
    home, unseen = settings.home.resolve(), unseen_by(db, access)
    why = "This path is outside server.allowed_folders"
    if not access.is_operator:  # one message for both, as which it is would tell of others
        why = (
            "This path is either outside server.allowed_folders, or holds or lies in what feeds "
            "documents that you cannot see"
        )

    def check(given: str) -> Path:
        try:
            path = Path(given).resolve()
        except (OSError, ValueError, RuntimeError):
            raise BadRequest("This is not a valid path.") from None
        allowed = any(map(path.is_relative_to, folders)) and not path.is_relative_to(home)
        if not allowed or unseen.overlaps(source_of(path)):
            raise Forbidden(f"{why}. Upload the file instead.")
        return path

    return check
