"""Register the jobs, the periodic chores and the search notice of this package."""

from functools import partial

from eagle_rag.kb import phases, removal
from eagle_rag.parts import Parts
from eagle_rag.retrieval.search import RetrieverOrchestrator

JOBS = {phases.DELETE: removal.PHASES}


def install(parts: Parts, retriever: RetrieverOrchestrator) -> None:
    for step, its_phases in JOBS.items():
        parts.executor.register(step, partial(phases.run, parts, its_phases))
