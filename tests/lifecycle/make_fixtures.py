"""Write a small home and its backup in the present format, which every later version must open.

Run it once for each release that adds a migration: python -m tests.lifecycle.make_fixtures
"""

import io
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

from eagle_rag import EagleRAG
from eagle_rag.db.upgrade import HEAD
from eagle_rag.ingest.sources import from_text
from eagle_rag.records import Submission
from tests import samples

FIXTURES = Path(__file__).with_name("fixtures")


def fill(rag, folder):
    pages = ["# Opening hours\nThe museum opens at nine.", "# Parking\nCoaches park by the quarry."]
    guide = samples.pdf(folder / "guide.pdf", pages).read_bytes()
    items = [
        Submission("guide.pdf", "guide", lambda: io.BytesIO(guide), tags=["visit"]),
        Submission("broken.pdf", "broken", lambda: io.BytesIO(guide[:20])),
        replace(from_text("The ferry leaves at dawn.", "boats"), metadata={"year": 2024}),
    ]
    rag.wait(list(rag.submit(items)))
    rag.kbs.create("club", description="Club notes")
    rag.ingest_text("The hives stand behind the orchard.", source="bees", kb_name="club")
    rag.delete(rag.ingest_text("This note was deleted.").document_id)
    rag.ingest_text(
        "The keeper earns forty crowns.", source="pay", kb_name="club", readers=["group:hr"]
    )
    rag.ask("When does the ferry leave?", conversation_id="trip")
    rag.conversations.rate("trip", 1, "good")
    rag.upkeep.compact()
    rag.runner.stop()
    list(rag.submit([from_text("The kiln is fired on Saturdays.", "unfinished")]))


def main():
    target = FIXTURES / HEAD
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        with EagleRAG(home) as rag:
            fill(rag, Path(folder))
            rag.upkeep.backup(target / "backup.zip")
        with zipfile.ZipFile(target / "home.zip", "w", zipfile.ZIP_DEFLATED) as packed:
            for path in sorted(home.rglob("*")):
                name = path.relative_to(home)
                if path.is_file() and path.suffix != ".lock" and name.parts[0] != "logs":
                    assert folder.encode() not in path.read_bytes()
                    packed.write(path, name)


if __name__ == "__main__":
    main()
