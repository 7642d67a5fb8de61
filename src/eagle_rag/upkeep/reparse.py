"""Parse a stored original again. It becomes a new version, and the old serves until that can."""

from eagle_rag.catalog import versions
from eagle_rag.catalog.contents import Content
from eagle_rag.catalog.uploads import Upload
from eagle_rag.errors import NotFound
from eagle_rag.storage import Store
from eagle_rag.tasks.work import Work


def parse_again(store: Store, work: Work, old: Content, idle: bool = False) -> bool:
    """False if the original is missing or damaged, or no document wants it any more."""
    with Upload(work.db, store, old.kb_id) as upload:
        try:
            if not store.matches(old.blob, old.sha256):
                return False  # or the rest of a cut file would replace the whole text
            # A copy, as the purge of the old version takes its original along.
            (blob,) = upload.reserve(1)
            with store.local(old.blob) as path, path.open("rb") as file:
                upload.put({blob: file})
        except NotFound:
            return False
        with work.commit() as conn:
            if wanted := versions.supersede(work.ledger, conn, old, blob, idle):
                upload.keep(conn, [blob])
    return wanted
