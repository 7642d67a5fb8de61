"""Take a question apart: whom it is about, for which years, and what it asks of them."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from eagle_rag.records import Hit, Name, Results
from eagle_rag.terms import STOP_WORDS, folded, is_unspaced, periods, terms, words
from eagle_rag.terms.languages import COMPOUNDING, ENGLISH, language_of

_QUANTIFIER = re.compile(r"(?i)\bhow (?:many|much|long|often)\b")
_INITIALS = re.compile(r"\b(?:[A-Z]{3,5}|[A-Z]{1,2}&[A-Z])\b")
_ASKS_FOR_A_FACT = re.compile(r"(?i)\b(?:what|which|who|whom|whose|when|where|why|how)\b")
_WHAT_WAS = re.compile(r"(?i)what(?:['’]s| is| was| were| are)\b|how much\b")
_BIDDING = re.compile(r"(?i)^(?:please )?(?:(?:tell|give|show) me|find|i need) (?=the )")
_SENTENCE_END = re.compile(r"(?<=[a-z\d][.?!])\s+(?=[A-Z])|(?<=[?？])\s*")
_BEFORE = r"(?:\b(?:for|in|of|at|by|from|during) )?"
_IN_KEYWORDS = {
    "a",
    "the",
    "of",
    "in",
    "for",
    "at",
    "on",
    "as",
    "and",
    "after",
    "before",
    "s",
    "by",
}
_LATIN = re.compile(r"[a-zA-ZÀ-ž]")
_PART_OF_A_COMPOUND = 4  # letters


@dataclass(frozen=True, slots=True)
class Asked:
    text: str  # for the finder: a whole question, with its initials written out
    gist: str  # for the judge, whom a subject's name would make content with any text about it
    topic: str  # without subjects and periods
    terms: frozenset[str]  # of the topic
    long_forms: Mapping[frozenset[str], frozenset[str]]  # terms written out, and their initials
    years: frozenset[int]
    subjects: Sequence[Name]  # the names that documents are about
    strangers: Sequence[Name]  # the other names
    language: str
    is_english: bool
    wants_a_fact: bool  # and not a yes, a no or whatever bears on a remark
    thread: str  # what the conversation was about

    def terms_of(self, text: str) -> frozenset[str]:
        return _terms(text, self.language)

    def held_by(self, text: str) -> frozenset[str]:
        """Those of its terms that the text has."""
        own = self.terms_of(text)
        held = self.terms & own
        if self.language in COMPOUNDING:
            flat = folded(text)
            held |= {t for t in self.terms if len(t) >= _PART_OF_A_COMPOUND and t in flat}
        return held.union(*(short for long, short in self.long_forms.items() if long <= own))

    def share(self, held: Collection[str]) -> float:
        return len(held) / (len(self.terms) or 1)

    @property
    def wants_a_figure(self) -> bool:
        """Or a name: what something was in some year."""
        return bool(self.years and _WHAT_WAS.match(self.text))

    @property
    def said(self) -> frozenset[str]:
        return self.terms.union(*self.long_forms)


def understand(question: str, results: Results, thread: str = "") -> Asked:
    subjects = [name for name in results.names if name.document_ids]
    samples = [hit.text[:400] for hit in results.hits[:3]]
    voted = Counter(filter(None, map(language_of, samples))).most_common(1)
    language = voted[0][0] if voted else language_of(question) or ENGLISH
    is_english = language == language_of(question, ENGLISH) == ENGLISH
    is_english &= _is_latin(question) and _is_latin("".join(samples))
    question = re.sub(r"(?i)\b(what|who|where|when|how)s\b", r"\1 is", question)
    question = _BIDDING.sub("What is ", _without_chatter(question, results, language))
    topic = without(question, subjects)
    if not _terms(topic, language):  # as in "What is Acme?"
        topic = question
    is_keywords = not STOP_WORDS.intersection(words(question)) - _IN_KEYWORDS
    text, long_forms = f"What is the {question.strip(' .?')}?" if is_keywords else question, {}
    gist = topic if subjects else question
    for initials in set(_INITIALS.findall(topic)):
        if long := _written_out(initials, results.hits):
            long_forms[_terms(long, language)] = _terms(initials, language)
            text, gist = (
                each.replace(initials, f"{long} ({initials})", 1) for each in (text, gist)
            )
    own = _terms(_QUANTIFIER.sub(" ", topic), language)
    known = _terms(" ".join(hit.text for hit in results.hits[:10]), language)
    for term in (
        term for term in own - known if len(term) > 4
    ):  # a stemmer parts weigh from weight
        near = (
            other for other in known if other[:-1] == term or (term[:-1] == other and other[4:])
        )
        long_forms |= {frozenset([other]): frozenset([term]) for other in near}
    return Asked(
        text,
        gist,
        topic,
        own,
        long_forms,
        periods.years(question),
        subjects,
        [name for name in results.names if not name.document_ids],
        language,
        is_english,
        bool(_ASKS_FOR_A_FACT.search(text)),
        thread,
    )


def without(question: str, names: Sequence[Name]) -> str:
    """The question without these names and its periods."""
    for name in names:
        question = re.sub(
            rf"{re.escape(name.text)}['’]s?(?!\w)|{_BEFORE}{re.escape(name.text)}", " ", question
        )
    bare = re.sub(rf"(?i){_BEFORE}(?:the )?\0", " ", periods.PERIOD.sub("\0", question))
    return " ".join(bare.split()).replace(" ?", "?")


def _without_chatter(question: str, results: Results, language: str) -> str:
    """Leave out a sentence such as "A quick question, okay?", of which the hits have nothing."""
    if len(sentences := list(filter(None, _SENTENCE_END.split(question)))) < 2:
        return question
    known = _terms(" ".join(hit.text for hit in results.hits[:3]), language)
    shares = [len((own := _terms(each, language)) & known) / (len(own) or 1) for each in sentences]
    kept = (
        sentence
        for sentence, share in zip(sentences, shares, strict=True)
        if 2 * share >= max(shares)
        or periods.years(sentence)
        or _ASKS_FOR_A_FACT.match(sentence)
        or any(name.text in sentence for name in results.names)
    )
    return " ".join(kept)


@lru_cache(1024)  # as for `periods.years`
def _terms(text: str, language: str) -> frozenset[str]:
    """A lone Chinese character matches by chance, so only pairs count."""
    return frozenset(t for t in terms(text, language) if t[1:] or not is_unspaced(t))


def _is_latin(text: str) -> bool:
    return 2 * len(_LATIN.findall(text)) >= sum(map(str.isalpha, text))


def _written_out(initials: str, hits: Sequence[Hit]) -> str | None:
    """The phrase with these initials that the hits have most often, if that is no chance."""
    gap = r",? (?:(?:and|of|&) )?"
    parts = (rf"{letter}[a-z]{{2,}}" for letter in initials.replace("&", ""))
    pattern = re.compile(r"\b" + gap.join(parts) + r"\b", re.I)
    found = Counter(phrase.lower() for hit in hits for phrase in pattern.findall(hit.text))
    return next(
        (phrase for phrase, count in found.most_common(1) if count > ("&" not in initials)), None
    )
