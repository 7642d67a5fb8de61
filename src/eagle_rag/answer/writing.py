"""Have a language model write the answer, and check its citations."""

import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing

from eagle_rag.answer import prompt
from eagle_rag.answer.citations import cite
from eagle_rag.answer.declining import not_found
from eagle_rag.answer.markers import MarkerCheck, claims
from eagle_rag.answer.statements import statements
from eagle_rag.errors import EagleError, NotFound, Unavailable
from eagle_rag.models.protocols import LanguageModel, TooLong
from eagle_rag.records import Answer, Degraded, Hit, Results, Turn
from eagle_rag.terms import terms

PageImage = Callable[[Hit], bytes | None]

_BORROWED = 0.7  # the share of an uncited answer's terms that ties it to a passage


def written_answer(
    question: str,
    results: Results,
    llm: LanguageModel,
    history: Sequence[Turn],
    page_image: PageImage | None,
    deadline: float,
    cancel: threading.Event | None,
) -> Generator[str | Answer]:
    hits = prompt.within_budget(results.hits, llm.settings.context_chars)
    degraded = list(results.degraded)
    images = _page_images(hits, page_image, llm.settings.images, degraded) if page_image else {}
    messages = prompt.answering(question, hits, history, images)
    check, text, sent = MarkerCheck(len(hits)), "", 0
    try:
        with closing(llm.stream(messages, deadline, cancel)) as pieces:
            for piece in (item for item in pieces if isinstance(item, str)):
                text = (text + check.feed(piece)).lstrip()
                start = text.lstrip("*`\"' ")[: len(prompt.NOT_FOUND)]
                if start == prompt.NOT_FOUND:
                    break
                if text[sent:] and not prompt.NOT_FOUND.startswith(start):
                    yield text[sent:]
                    sent = len(text)
    except TooLong as error:
        degraded.append(Degraded("llm", error.reason))
    if cancel and cancel.is_set():
        return
    text += check.finish()
    if not text.strip():
        raise Unavailable("llm", "The model wrote no answer. If it thinks, raise llm.max_tokens.")
    if prompt.NOT_FOUND in text and not claims(text):
        answer = not_found(Results(hits, degraded, results.pending))
        yield "\n\n" * bool(sent) + answer.answer
        yield answer
        return
    if not claims(text):
        text += _attribution(text, hits)
    if not (cited := claims(text)):
        degraded.append(Degraded("llm", "The answer cites no passage, so it is unchecked."))
    if text[sent:]:
        yield text[sent:]
    citations = [
        cite(number, hits[number - 1], _support(claim, hits[number - 1]), hits)
        for number, claim in sorted(cited.items())
    ]
    yield Answer(text, citations, degraded, results.pending, generated=True)


def _page_images(
    hits: Sequence[Hit], page_image: PageImage, most: int, degraded: list[Degraded]
) -> dict[int, str]:
    images: dict[int, str] = {}
    seen = set()
    for number, hit in enumerate(hits, 1):
        if len(images) < most and (hit.document_id, hit.page) not in seen:
            from eagle_rag.models.pictures import data_url

            seen.add((hit.document_id, hit.page))
            try:
                if image := page_image(hit):
                    images[number] = data_url(image)
            except NotFound:
                continue  # its format has no page images
            except EagleError as error:
                degraded.append(Degraded("page_images", str(error)))
                break
    return images


def _attribution(text: str, hits: Sequence[Hit]) -> str:
    """Small models forget to cite. Mark the passage whose words the answer has, if one does."""
    said = set(terms(text))
    shared = [len(said.intersection(terms(hit.text))) for hit in hits]
    best = max(shared)
    return f" [{shared.index(best) + 1}]" if said and best >= _BORROWED * len(said) else ""


def _support(claim: str, hit: Hit) -> str:
    """The statement of the passage that is closest to the claim."""
    said = set(terms(claim))
    overlap = {s.quote: len(said.intersection(terms(s.shown))) for s in statements(hit)}
    return max(overlap, key=overlap.__getitem__, default="")
