"""Decide which absent items were deleted, which were renamed, and which are in doubt."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from eagle_rag.catalog.holdings import Stored
from eagle_rag.catalog.paths import and_above, lies_in, prefix_of
from eagle_rag.errors import Conflict
from eagle_rag.records import Fault
from eagle_rag.sources.fetching import Fetcher, sha256_of
from eagle_rag.sources.folder.ignoring import IgnoreFile
from eagle_rag.sources.folder.sieve import KEPT_OUT
from eagle_rag.sources.requests import Request
from eagle_rag.sources.survey import Survey, Surveyor, batched

CONFIRM = "sync with --yes (`confirm` in Python and HTTP)"
_DANGLING = Fault("dangling_link", "It links to nothing. To remove its document, delete the link.")
_A_FEW = 10  # documents that a sync may remove unasked, unless they are all


@dataclass(frozen=True, slots=True)
class Removals:
    renamed: dict[str, Stored] = field(default_factory=dict)  # by the new source
    removed: list[Stored] = field(default_factory=list)


def keep_those_left_out(
    found: Survey,
    address: str,
    request: Request,
    rules: Callable[[], IgnoreFile],
    is_deleted: Callable[[str], bool] = lambda _: False,
) -> Iterator[str]:
    """Keep the documents of dangling links and ignored files. Yields the other absent ones."""
    own_rules = None
    for source, row in list(found.absent.items()):
        left = next(filter(None, map(found.left_out.get, and_above(source))), None)
        if left is None or left.reason not in (*KEPT_OUT, "dangling_link"):
            yield source
        elif left.reason == "dangling_link":
            found.skipped[left.source] = _DANGLING
        elif row.sync_root != address and row.source == source:
            del found.absent[source]  # ignored here, but another sync's
        elif left.is_folder and is_deleted(source):  # a walk does not look in there
            yield source
        elif not request.confirm:
            # Other rules may have been written with no thought of this knowledge base.
            own_rules = own_rules or rules()
            if not own_rules.ignores_as_written(source):
                by = left.ignored_by
                why = f"{by} ignores it" if by else "It links to a hidden file"
                found.skipped[source] = Fault(
                    "ignored", f"{why}. To remove its document, {CONFIRM}."
                )


def gone(found: Survey) -> list[Stored]:
    return [row for source, row in found.absent.items() if not lies_in(source, found.skipped)]


def decide(found: Survey, surveyor: Surveyor, fetcher: Fetcher) -> Removals:
    """A new item with the bytes of one that is gone was renamed."""
    by_hash: dict[str | None, list[Stored]] = defaultdict(list)
    for row in gone(found):
        by_hash[row.latest.sha256].append(row)
    sizes, made = {rows[0].latest.size for rows in by_hash.values()}, Removals()
    prefix = prefix_of(surveyor.source.address)
    likely = (item for item in found.differing if item.size is None or item.size in sizes)
    for batch in batched(likely if sizes else (), 50):
        known = surveyor.known([prefix + item.id for item in batch])
        new = [
            i for i in batch if (s := prefix + i.id) not in known and not lies_in(s, found.skipped)
        ]
        for item, fetched in zip(new, fetcher.submissions(new), strict=True):
            if fetched.fault and fetched.fault.code == "unreadable":  # it may be any of them
                found.unread.append(prefix + item.id)
                found.skipped[prefix + item.id] = fetched.fault
            elif twins := by_hash[sha256_of(fetched)]:
                old = next((twin for twin in twins if twin.newest.name == fetched.name), twins[0])
                twins.remove(old)
                made.renamed[prefix + item.id] = old
        fetcher.discard(new, unless_there_is_room=True)
    made.removed.extend(row for rows in by_hash.values() for row in rows)
    return made


def refuse_mass_removal(address: str, found: Survey, removals: Removals, outcome: str) -> None:
    """Whatever the cause, it is likelier a mishap than the owner's wish."""
    let_go = {row.id for source, row in found.absent.items() if lies_in(source, found.given_up)}
    held, removed = found.managed - len(let_go), sum(r.id not in let_go for r in removals.removed)
    lost = removed + found.emptied
    if 2 * lost > held and (lost > _A_FEW or removed == held):
        raise Conflict(
            f"This sync of {address} would remove or empty {lost:,} of its {held:,} documents, "
            f"so nothing was {outcome}. If that is right, {CONFIRM}; add --dry-run to list them."
        )
