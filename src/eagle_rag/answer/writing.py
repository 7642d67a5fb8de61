"""Have a language model write the answer. It may look things up first, within bounds."""

import re
import time
from collections.abc import Generator, Sequence
from dataclasses import replace

from eagle_rag.answer import prompt, requests
from eagle_rag.answer.checking import Checker
from eagle_rag.answer.declining import not_found
from eagle_rag.answer.evidence import Evidence, Source
from eagle_rag.answer.markers import unmarked
from eagle_rag.answer.prompt import Brief
from eagle_rag.answer.quoting import meant
from eagle_rag.answer.replying import Caller, Reply
from eagle_rag.answer.support import Support
from eagle_rag.answer.toolbox import Toolbox
from eagle_rag.errors import EagleError, NotFound, Unavailable
from eagle_rag.models.protocols import Message, NoTools, TooMuch
from eagle_rag.records import Answer, Degraded, Notice, Results, Step
from eagle_rag.tools.library import Library

_FIRST, _EACH_ROUND = 1 / 4, 1 / 3  # of llm.context_chars
_MOST_CALLS, _LEAST_ROOM = 8, 1500  # in one round; characters
_LISTED = 12  # documents
_WASTED_ROUNDS = 2


class Writer:
    def __init__(self, brief: Brief, library: Library, results: Results, caller: Caller) -> None:
        self._brief, self._library, self._results, self._caller = brief, library, results, caller
        self._settings, self._evidence = caller.llm.settings, Evidence(library)
        self.toolbox = Toolbox(self._evidence, self._settings, brief.question, self._take_notes)

    def write(self) -> Generator[str | Step | Answer]:
        """Yield text and steps as they come, and last the answer; none if the caller has left."""
        box, settings = self.toolbox, self._settings
        has_tools = self._caller.llm.has_tools and settings.steps > 1
        messages = self._brief.messages(self._opening(has_tools), box.images, has_tools)
        yield from box.steps
        wasted = 0
        for step in range(settings.steps - 1 if has_tools else 0):
            checker = Checker(self._evidence, self._brief.question)
            try:
                reply = yield from self._caller.call(messages, box.offered(), checker)
            except (NoTools, TooMuch):
                break
            if self._caller.cancel.is_set():
                return
            if not reply.calls and reply.text.strip() and not reply.is_a_bad_call:
                yield from self._conclude(reply, checker)
                return
            if reply.is_streamed:
                yield "\n\n"
            if not reply.calls:
                break
            done = len(box.steps)
            messages += yield from self._round(reply)
            wasted += all(each.failed for each in box.steps[done:])
            if wasted >= _WASTED_ROUNDS:
                break
            if box.room < _LEAST_ROOM or step == settings.steps - 2:
                said = "The model had to answer before it had looked up all that it wanted to"
                box.notices.append(
                    Notice("budget", f"{said}. See llm.steps and llm.context_chars.")
                )
                break
        yield from self._in_one_call(has_tools)

    def _opening(self, has_tools: bool) -> list[str]:
        box, results = self.toolbox, self._results
        request = requests.request_in(self._brief.question)
        hit = meant(self._brief.question, results) if request is requests.SUMMARY else None
        if hit:
            document = self._library.documents.get(hit.document_id)
            text, coverage = box.read_all(document, self._section_meant(hit.document_id))
            box.steps.append(Step("read_all", {"document": document.name}, coverage))
            return [text]
        room = int(box.room * _FIRST) if has_tools else box.room
        text, sources, left_out = box.show(results.hits, room, widen=True)
        if left_out and not has_tools:
            said = f"{left_out} of the passages that were found did not fit llm.context_chars."
            box.notices.append(Notice("budget", said))
        self._attach_pages(sources)
        return [self._listing() if has_tools else "", text]

    def _section_meant(self, document_id: str) -> str | None:
        titles = [heading.title for heading in self._library.documents.structure(document_id)[1:]]
        named = (t for t in titles if re.search(rf"(?i)\b{re.escape(t)}\b", self._brief.question))
        return max(named, key=len, default=None)

    def _listing(self) -> str:
        """The documents that the question names, then those of the hits; all, if they are few."""
        documents = self._library.documents
        some = documents.list(self._library.scope, limit=_LISTED)
        for each in some.items if some.total <= _LISTED else ():
            self._library.note(each)
        if some.total <= _LISTED:
            return prompt.listing(some.items, some.total)
        named = [id for name in self._results.names for id in name.document_ids]
        ids = list(dict.fromkeys([*named, *(h.document_id for h in self._results.hits)]))[:_LISTED]
        likely = sorted(documents.several(ids), key=lambda each: ids.index(each.document_id))
        for each in likely:
            self._library.note(each)
        whole = [
            n.text
            for n in self._results.names
            if n.document_ids and set(n.document_ids) <= set(ids)
        ]
        told = [f"These include all that are about {name}." for name in whole]
        told += (notice.message for notice in self._results.notices)
        return prompt.listing(likely, some.total, told)

    def _attach_pages(self, sources: Sequence[Source]) -> None:
        box = self.toolbox
        for source in sources:
            hit = source.hits[0]
            picture = hit.chunk_id if hit.kind == "picture" else None
            if len(box.images) < 2 * self._settings.images and (hit.page or picture):
                try:
                    box.attach(self._library.image(hit.document_id, hit.page or 1, picture), source)
                except NotFound:
                    continue  # its format has no page images
                except EagleError as error:
                    box.degraded.append(Degraded("page_images", str(error)))
                    return

    def _round(self, reply: Reply) -> Generator[Step, None, list[Message]]:
        box, calls = self.toolbox, reply.calls[:_MOST_CALLS]
        made = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in calls
        ]
        messages: list[Message] = [
            {"role": "assistant", "content": reply.text or None, "tool_calls": made}
        ]
        images, floor = (
            len(box.images),
            box.room - max(self._settings.context_chars * _EACH_ROUND, 3000 * len(calls)),
        )
        for at, call in enumerate(calls):
            if self._caller.cancel.is_set():
                break
            if time.monotonic() > self._caller.deadline:
                raise Unavailable("llm", "Its look-ups took longer than llm.timeout.")
            room = (box.room - max(floor, 0)) / (len(calls) - at)
            messages.append(
                {"role": "tool", "tool_call_id": call.id, "content": box.run(call, int(room))}
            )
            yield box.steps[-1]
        return messages + [{"role": "user", "content": box.images[images:]}] * (
            len(box.images) > images
        )

    def _in_one_call(self, had_tools: bool) -> Generator[str | Answer]:
        """With all that was found and no trace of tools, which some servers would refuse."""
        box = self.toolbox
        if had_tools and not box.steps:
            box.show(self._results.hits, box.room, widen=True)
        parts = box.shown
        while not self._caller.cancel.is_set():
            checker = Checker(self._evidence, self._brief.question)
            try:
                reply = yield from self._caller.call(
                    self._brief.messages(parts, box.images, False), (), checker
                )
            except TooMuch:
                if len(parts) < 2:
                    raise
                parts = parts[: len(parts) // 2]
                box.notices.append(
                    Notice(
                        "budget", "Some passages did not fit the model. Lower llm.context_chars."
                    )
                )
                continue
            if not self._caller.cancel.is_set():
                yield from self._conclude(reply, checker)
            return

    def _conclude(self, reply: Reply, checker: Checker) -> Generator[str | Answer]:
        box, results = self.toolbox, self._results
        if not reply.text.strip() or reply.is_a_bad_call:
            raise Unavailable(
                "llm", "The model wrote no answer. If it thinks, raise llm.max_tokens."
            )
        checker.finish()
        degraded = [*results.degraded, *box.degraded]
        if reply.declines or (prompt.NO_ANSWER in reply.text and not checker.cites):
            answer = not_found(
                replace(results, degraded=list(dict.fromkeys(degraded))), self._reason(reply)
            )
            yield "\n\n" * reply.is_streamed + answer.answer
        else:
            if reply.cut:
                degraded.append(Degraded("llm", reply.cut.reason))
            if count := len(checker.unsupported):
                which = "A sentence has" if count == 1 else f"Each of {count} sentences has"
                degraded.append(
                    Degraded(
                        "llm",
                        f"{which} a figure that its sources do not: see [unsupported].",
                    )
                )
            elif not checker.cites:
                degraded.append(Degraded("llm", "The answer cites no passage, so it is unchecked."))
            if rest := checker.take():
                yield rest
            answer = Answer(
                checker.text,
                checker.citations(),
                list(dict.fromkeys(degraded)),
                results.pending,
                True,
            )
            self._say_if_partial()
        notices = list(dict.fromkeys([*results.notices, *box.notices]))
        yield replace(
            answer,
            notices=notices,
            unsupported=checker.unsupported if answer.generated else (),
            steps=box.steps,
        )

    def _say_if_partial(self) -> None:
        is_whole = any(
            s.tool in ("read_all", "query_tables") and not s.failed for s in self.toolbox.steps
        )
        if (
            requests.request_in(self._brief.question) in (requests.SUMMARY, requests.LIST)
            and not is_whole
        ):
            said = "This rests on the passages that were found. No document was read whole."
            self.toolbox.notices.append(Notice("coverage", said))

    def _reason(self, reply: Reply) -> str:
        """What the model says is missing, unless it slips in a figure after all."""
        said = re.sub(r" ?\[S\d+\]", "", reply.text.partition("NO_ANSWER")[2]).lstrip("]*:.-– \n")
        said = " ".join(unmarked(said).split())
        is_bare = all(
            f.is_year for f in Support(self._evidence, self._brief.question).lacking(said, [])
        )
        return said if is_bare and len(said) <= 300 else ""

    def _take_notes(self, sources: Sequence[Source]) -> tuple[str, bool]:
        reply = self._caller.quietly(self._brief.for_notes(sources))
        return reply.text.strip(), not reply.cut
