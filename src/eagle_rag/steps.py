"""Every step that a job can take: its queue, its stage and its place in line."""

from eagle_rag.tasks.ledger import Step
from eagle_rag.tasks.state import KNOWHERE_QUEUE, PIXELRAG_QUEUE, ROUTER_QUEUE, TaskState

_LIGHT = 400_000
_READING, _EMBEDDING, _INDEXING = TaskState.RENDERING, TaskState.EMBEDDING, TaskState.INDEXING

# Parsing is far cheaper than OCR or embedding, so it goes first, and makes the corpus searchable.
ROUTE = Step("eagle_rag.tasks.ingest_router", ROUTER_QUEUE, _READING, 0, _LIGHT)
PARSE = Step("eagle_rag.tasks.knowhere_parse", KNOWHERE_QUEUE, _READING, 0, _LIGHT)
OCR = Step("eagle_rag.tasks.pixelrag_build", PIXELRAG_QUEUE, _READING, 300)
EMBED = Step("eagle_rag.tasks.embed_text", KNOWHERE_QUEUE, _EMBEDDING, 600, _LIGHT)
TILES = Step("eagle_rag.tasks.knowhere_visual_chunks", PIXELRAG_QUEUE, _EMBEDDING, 900)
VERIFY = Step("eagle_rag.tasks.verify_index", KNOWHERE_QUEUE, _INDEXING, 590, _LIGHT)

PURGE = Step("eagle_rag.tasks.purge", ROUTER_QUEUE, _INDEXING, -60, _LIGHT)
LABEL = Step("eagle_rag.tasks.label", ROUTER_QUEUE, _INDEXING, 0, _LIGHT)
