"""Probe every dependency at once, each under a time limit, and say how to mend what is down."""

import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from eagle_rag.access.rights import Access, Role
from eagle_rag.catalog.sources import SyncedFolder
from eagle_rag.errors import EagleError, Unavailable
from eagle_rag.tasks.failure import NotInUse, Probes

Status = Literal["up", "degraded", "down"]
LIMIT = 3  # seconds for each probe
ESSENTIAL = ("database", "index")  # without them, no search can be answered
_LATE = f"it did not answer within {LIMIT} s"
_REUSE = 1  # seconds; anyone may ask for health, and some probes call a paid service
_ABANDON = 15  # seconds after which a probe that hangs is started again

_FIXES = {
    "database": "If that names no cure: check the server in database.url, or the home's rights.",
    "storage": "Check storage.url and its credentials, or that the home has free space.",
    "index": "Check the server in index.url. For damaged files, run `eagle-rag verify --repair`.",
    "broker": "Check that the Redis in celery.broker_url runs. Jobs wait, and none is lost.",
    "workers": "Start `eagle-rag worker` for that queue, or restart the one that runs.",
    "encoder": "Check the settings in embedding.text, or run `eagle-rag models pull`.",
    "visual_encoder": "Check the settings in embedding.visual, or run `eagle-rag models pull`.",
    "reranker": "Check the settings in rerank. Until then, hits keep their first order.",
    "reader": "Run `eagle-rag models pull`. Until then, only certain answers are given.",
    "llm": "Check llm.base_url, llm.api_key and llm.model. Until then, answers are quoted.",
    "knowhere": "Check that the server in knowhere.base_url runs, and knowhere.api_key.",
    "index_contents": "It is rebuilt by itself. If this lasts, run `eagle-rag verify --repair`.",
    "sign_in": "Check sign_in.issuer. Until then, open sessions and keys still work.",
    "sources": "`eagle-rag sources list` shows why. Until then, its documents stay as they are.",
    "plugins": "Install the plugin, or take it out of plugins.enabled.",
}


@dataclass(frozen=True, slots=True)
class Probe:
    status: Literal["up", "down", "unknown"]
    seconds: float = 0
    reason: str | None = None
    fix: str | None = None


_NEEDS_DATABASE = Probe("unknown", reason="it needs the database")
_UNUSED = Probe("unknown", reason="not configured")


@dataclass(frozen=True, slots=True)
class Report:
    status: Status  # down, if an essential part is
    probes: Mapping[str, Probe]
    synced_folders: Sequence[SyncedFolder] = ()

    def terse(self) -> "Report":
        """For strangers: reasons name hosts, paths and amounts of work."""
        probes = {part: Probe(found.status, found.seconds) for part, found in self.probes.items()}
        return Report(self.status, probes)


class _Run(threading.Thread):
    """A daemon, so that a probe that never returns cannot keep the process alive."""

    def __init__(self, part: str, probe: Callable[[], None]) -> None:
        super().__init__(name=f"probe {part}", daemon=True)
        self._part, self._probe, self.began = part, probe, time.monotonic()
        self.outcome = Probe("down", LIMIT, _LATE)
        self.start()

    def run(self) -> None:
        try:
            self._probe()
            outcome = Probe("up")
        except NotInUse:
            self.outcome = _UNUSED
            return
        except Unavailable as error:
            mine = error.part == self._part
            hidden = error.part == "database" and not mine  # the probe itself needs the database
            outcome = Probe(
                "unknown" if hidden else "down", 0, error.reason if mine else str(error)
            )
        except Exception as error:
            named = "" if isinstance(error, EagleError) else f"{type(error).__name__}: "
            outcome = Probe("down", 0, f"{named}{error}")
        self.outcome = replace(outcome, seconds=round(time.monotonic() - self.began, 3))

    def stale(self) -> bool:
        return time.monotonic() - self.began > (_ABANDON if self.is_alive() else _REUSE)


class Health:
    """Callers share the probes in flight, so a dependency that hangs costs one thread."""

    def __init__(
        self,
        probes: Probes,
        last_syncs: Callable[[Role], Sequence[SyncedFolder]],
        redact: Callable[[str], str],
    ) -> None:
        self._probes, self._last_syncs, self._redact = probes, last_syncs, redact
        self._runs: dict[str, _Run] = {}
        self._lock = threading.Lock()
        self._synced: Mapping[Role, Sequence[SyncedFolder]] = {}

    def __call__(self, access: Access, only: Collection[str] | None = None) -> Report:
        probes = self._probes | {"database": self._probe_database}
        wanted = [part for part in {**_FIXES, **probes} if only is None or part in only]
        with self._lock:
            for part in set(wanted) & set(probes):
                if part not in self._runs or self._runs[part].stale():
                    self._runs[part] = _Run(part, probes[part])
            runs = dict(self._runs)
        found = {part: self._outcome(part, runs.get(part)) for part in wanted}
        if (cause := "database" in found and found["database"].reason) and cause != _LATE:
            echoes = {part for part, probe in found.items() if cause in (probe.reason or "")}
            found |= dict.fromkeys(echoes - {"database"}, _NEEDS_DATABASE)
        down = {part for part, probe in found.items() if probe.status == "down"}
        status: Status = "down" if down & set(ESSENTIAL) else "degraded" if down else "up"
        return Report(
            status, found, self._synced.get("admin" if access.is_operator else "read", ())
        )

    def _outcome(self, part: str, run: _Run | None) -> Probe:
        if run is None:
            return _UNUSED
        run.join(max(0, run.began + LIMIT - time.monotonic()))
        found = run.outcome
        fix = _FIXES.get(part) if found.status == "down" else None
        return replace(found, reason=found.reason and self._redact(found.reason), fix=fix)

    def _probe_database(self) -> None:
        """The folders are read here, so that they too are under the time limit."""
        self._probes["database"]()
        self._synced = {"admin": self._last_syncs("admin"), "read": self._last_syncs("read")}
