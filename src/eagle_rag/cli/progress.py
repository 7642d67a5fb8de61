"""Show how far an ingest is, and how long it will take."""

import math
import sys
import time
from typing import TYPE_CHECKING, Any, Self

from eagle_rag.cli.output import note, safe

if TYPE_CHECKING:
    from eagle_rag.ingest.waiting import Progress

_QUIET = 1.5  # seconds of work that need no report
_LOG_INTERVAL, _STALL = 10, 45
_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"


class ProgressBar:
    """A bar on a terminal, and a line now and then elsewhere."""

    def __init__(self) -> None:
        self._began = self._logged = time.monotonic()
        self._bar: Any = None
        self._reported, self._changed = 0, 0.0
        self._last: Progress | None = None
        self._phase, self._retrying, self._announced = "", "", False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end_phase()

    def __call__(self, progress: "Progress") -> None:
        elapsed = time.monotonic() - self._began
        if elapsed < _QUIET:
            return
        phases = {
            "Reading": progress.unread_bytes,
            "Reading scans": progress.unread_scans,
            "Embedding": progress.unembedded,
        }
        phase, left = next(((name, left) for name, left in phases.items() if left), ("", 0))
        if phase != self._phase:
            self._end_phase()
        if progress.documents and not progress.unsearchable and not self._announced:
            self._announced = True
            self._say(f"Search is usable now, after {elapsed:.0f} s. It improves as the rest ends.")
        if progress.retrying and progress.retrying != self._retrying:
            self._retrying = progress.retrying
            self._say(f"A job will be tried again shortly: {progress.retrying}")
        if progress != self._last:
            self._last, self._changed = progress, elapsed
        elif elapsed - self._changed > _STALL and not progress.retrying:
            self._changed = math.inf
            self._say("Still waiting. `eagle-rag health` tells whether a worker takes the jobs.")
        if phase:
            self._update(phase, left)

    def _update(self, phase: str, left: int) -> None:
        from tqdm import tqdm

        if self._bar is None:
            self._phase, self._most, self._phase_began = phase, left, time.monotonic()
            self._bar = tqdm(
                desc=phase, total=left, bar_format=_BAR, leave=False, smoothing=0, disable=None
            )
        self._most = max(self._most, left)
        done, moment = self._most - left, time.monotonic()
        if sys.stderr.isatty():
            self._bar.total, self._bar.n = self._most, done
            self._bar.refresh()
        elif done not in (0, self._reported) and moment - self._logged > _LOG_INTERVAL:
            self._logged, self._reported = moment, done
            remaining = tqdm.format_interval((moment - self._phase_began) * left / done)
            note(f"{phase}: {done / self._most:.0%}, {remaining} left")

    def _say(self, text: str) -> None:
        if self._bar is None:
            note(text)
        else:
            self._bar.write(safe(text), file=sys.stderr)

    def _end_phase(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar, self._phase = None, ""
