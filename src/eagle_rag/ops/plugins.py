"""Which plugins this process has, and whether the workers have the same."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from eagle_rag.ops import queues
from eagle_rag.ops.secrets import redactor
from eagle_rag.parts import Parts
from eagle_rag.plugins import Manifest


@dataclass(frozen=True, slots=True)
class Report:
    default_namespace: str
    enabled_modules: Sequence[str]
    manifests: Mapping[str, Manifest]
    celery_modules: Sequence[str]
    failures: Mapping[str, str]
    workers_that_differ: Sequence[queues.Worker]


def report(parts: Parts) -> Report:
    plugins, redact = parts.plugins, redactor(parts.settings)
    failures, modules = dict(plugins.failures), []
    for subscriber in plugins.subscribers("celery_modules"):
        try:
            modules += subscriber.call() or ()
        except Exception as error:
            failures[subscriber.plugin] = f"celery_modules raised {type(error).__name__}"
    return Report(
        parts.settings.plugins.default_namespace,
        sorted(plugins.modules.values()),
        plugins.manifests,
        modules,
        {name: redact(why) for name, why in failures.items()},
        [w for w in queues.live_workers(parts) if set(w.plugins) != set(plugins.manifests)],
    )
