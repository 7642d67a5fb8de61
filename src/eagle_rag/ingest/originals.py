"""Give stored originals to the parsers, which run in child processes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from eagle_rag.catalog.contents import Content
from eagle_rag.config import Settings
from eagle_rag.errors import Fatal, NotFound
from eagle_rag.ingest.isolated import File
from eagle_rag.storage import Store
from eagle_rag.tasks.sandbox import Sandbox
from eagle_rag.tasks.state import Lease
from eagle_rag.tasks.work import Work

T = TypeVar("T")
_POISON_PAGES = 10  # with more, the fault is hardly in the pages


@dataclass(frozen=True, slots=True)
class Originals:
    settings: Settings
    store: Store
    sandbox: Sandbox

    @contextmanager
    def open(self, content: Content) -> Iterator[File]:
        with ExitStack() as stack:
            try:
                path = stack.enter_context(self.store.local(content.blob))
            except NotFound as error:
                self.store.guard()  # an unmounted share is an outage, and no fault of this file
                raise Fatal("missing", str(error)) from None
            yield File(self.settings, content.id, path, content.name)

    def each(
        self,
        work: Work,
        known: Mapping[int, Content],
        function: Callable[..., T],
        more: Callable[[Lease], Sequence[Any]] = lambda _: (),
    ) -> list[tuple[Lease, T]]:
        """Call a parser with each job's file. A bad file or a crash costs only its own job."""
        calls, results = [], []
        with ExitStack() as opened:
            for lease in work.leases:
                work.check()
                try:
                    file = opened.enter_context(self.open(known[lease.content_id]))
                    calls.append((lease, (file, *more(lease))))
                except Fatal as error:
                    work.fail(lease, error)
            outcomes = self.sandbox.each(work.halt, function, [given for _, given in calls])
        for (lease, _), outcome in zip(calls, outcomes, strict=True):
            if isinstance(outcome, Exception):
                work.fail(lease, outcome)
            else:
                results.append((lease, outcome))
        return results

    def gives_up_page(self, lease: Lease, content: Content) -> bool:
        """Whether to name a page that has crashed on every try, and go on with the others."""
        last_try = lease.failures >= max(self.settings.celery.max_retries, 1)
        return last_try and len(content.problems) < _POISON_PAGES
