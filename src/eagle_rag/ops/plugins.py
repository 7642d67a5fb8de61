"""Which plugins this process has, and whether the workers have the same."""

from typing import Any

from eagle_rag.ops import queues
from eagle_rag.ops.secrets import redactor
from eagle_rag.parts import Parts


def report(parts: Parts) -> dict[str, Any]:
    plugins, redact = parts.plugins, redactor(parts.settings)
    found = plugins.report(parts.settings.index.database_of)
    return found | {
        "failures": {name: redact(why) for name, why in plugins.failures.items()},
        "workers_that_differ": [
            worker for worker in queues.live_workers(parts) if worker.plugins != plugins.versions()
        ],
    }
