"""Register the jobs, the periodic chores and the search notice of this package."""

from collections.abc import Mapping, Sequence
from functools import partial

from eagle_rag.kb import checks, compaction, old_model, phases, rebuild, recovery, removal
from eagle_rag.parts import Parts
from eagle_rag.retrieval.search import RetrieverOrchestrator
from eagle_rag.tasks.ledger import Step

JOBS: Mapping[Step, Sequence[phases.Phase]] = {
    phases.DELETE: removal.PHASES,
    phases.REBUILD: rebuild.PHASES,
    phases.DROP: old_model.PHASES,
    phases.RECOVER: recovery.PHASES,
    phases.VERIFY: checks.PHASES,
    phases.COMPACT: compaction.PHASES,
}


def install(parts: Parts, retriever: RetrieverOrchestrator) -> None:
    for step, its_phases in JOBS.items():
        parts.executor.register(step, partial(phases.run, parts, its_phases))
    parts.ledger.on_outcome.append(partial(rebuild.give_up, parts))
    lookout = recovery.Lookout(parts)
    retriever.notices.append(lookout.notice)
    if parts.visual_encoder:
        retriever.notices.append(lookout.visual_notice)
    parts.probes["index_contents"] = lookout.probe
    parts.sweeper.chores += [lookout.patrol, compaction.Schedule(parts)]
