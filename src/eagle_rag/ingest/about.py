"""Find what a document is from its own text: its title, its subject and its period.

The subject is a name that stands out at its start, or in its file's name, and that the text goes on
using as names are used: with a capital, and with neither an article before it nor a number after.
A text that calls itself "this License" or the like is its own subject, and is known by its title.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import dropwhile, pairwise

from eagle_rag.records import About, ChunkRow
from eagle_rag.terms import STOP_WORDS, words

CHUNKS = 250  # that are looked at
_OPENING, _FEWEST_CHUNKS, _FEWEST_USES, _FEWEST_SURE = 12, 8, 4, 3
_MOST_NAMES, _LONGEST_NAME, _LONGEST_TITLE = 2, 4, 120
# O'Reilly and AT&T are one word each. The s of a possessive is another.
_TOKEN = re.compile(r"[^\W_]+(?:(?:&|['’](?![sS]\b))[^\W_]+)*|[^\w\s’'-]|\n")
_YEAR = re.compile(r"(?<![\d,.$])(?:19[5-9]|20\d)\d(?![\d%]|[,.]\d)")
_NUMBER = re.compile(r"\d+(?:[A-Z]|st|nd|rd|th)?|[IVX]+")
_NAME_LINE = re.compile(r"(?:[^\W_a-z]\S* |& ){0,5}[^\W\d_][^\s\d:]*")
_CAPITALS = "(?:[A-Z]['’])?[A-ZÀ-ÖØ-Þ]{2,}"
_SHOUTED = re.compile(rf"\b{_CAPITALS}(?:(?:[ -]| & ){_CAPITALS})*\b")
_RULE = re.compile(r"[\W_]*")  # a line with no words
_NO_TITLE = re.compile(r"(?i)^(?:[^\w\"“]|\S+: |copyright\b)|[<>{}=@|]|://|[.,;:!。]$")
_VERSION = re.compile(r"(?i)(?:version|revision|release) \d+(?:\.\d+)*")
# However short a text is, a title that begins with a firm's legal name says whose it is.
_FIRM = re.compile(
    r"((?:[^\W_a-z]\S* |& ){0,3}[^\W_a-z][^\s,]*),? "
    r"(?:Inc|Corp(?:oration)?|Ltd|Limited|LLC|[Pp]lc|PLC|GmbH|AG|S\.A|N\.V|B\.V)\b"
)
_MODEL = re.compile(r"[A-Z]+-?\d{2,}\w*")
_TITLE_WORDS = 12
_NOT_BEFORE_A_NAME = {"the", "a", "an", "our", "this", "its", "these", "such", "each", "any"}

Phrase = list[str]


def of(rows: Sequence[ChunkRow], file_names: Sequence[str], language: str | None) -> About:
    """`rows` are its first chunks."""
    rows = [row for row in rows[:CHUNKS] if row.text]
    if not rows or rows[0].lines:  # source code has none of these
        return About()
    first = [row for row in rows[:8] if row.page == rows[0].page] if rows[0].page else rows[:1]
    cover, opening, body = (
        "\n".join(row.text for row in some) for some in (first, rows[:_OPENING], rows)
    )
    in_names, names = " ".join(file_names), []
    is_short = len(rows) < _FEWEST_CHUNKS
    title = _title(rows[0], is_short)
    if not is_short and language != "german":  # which gives every noun a capital
        tokens = _TOKEN.findall(body)
        names = _names(cover, opening, tokens, in_names)
        names = _own_name(title or "", tokens, names) or names
    if not names and (firm := _FIRM.match(title or "")):
        names = [firm[1]]
    if not names and is_short and title and language != "german":
        names = _repeated_from(title, body)
    return About(title, names, _period(cover, body, in_names))


def _title(row: ChunkRow, is_short: bool) -> str | None:
    """Its heading, or a first line that stands as one."""
    # A section may also begin with the name of a sheet, or of a file in an archive.
    own = [title for title in row.section.split(" > ") if title and title in row.text]
    # On a cover, the ranks of headings are guesses, and the top one is often the issuer's name.
    heading = own[-1 if row.page and not is_short else 0] if own else None
    if heading and (row.page or row.text.startswith(heading)):
        return heading[:_LONGEST_TITLE]
    return _first_line(row) or (heading and heading[:_LONGEST_TITLE])


def _first_line(row: ChunkRow) -> str | None:
    lines = list(dropwhile(_RULE.fullmatch, row.text.split("\n")))
    if row.kind != "text" or len(lines) < 2:
        return None
    first, second = (" ".join(line.split()) for line in lines[:2])
    if _NO_TITLE.search(first) or len(first.split()) > _TITLE_WORDS or first[_LONGEST_TITLE:]:
        return None
    if version := _VERSION.match(second):
        return f"{first} {version[0]}"
    is_centred = lines[1].startswith(("\t", " " * 8))
    return first if is_centred or _RULE.fullmatch(second) else None


def _repeated_from(title: str, body: str) -> list[str]:
    """A short text uses a name only once or twice: those words of its title that its prose has."""
    prose, parts = body.replace(title, ""), title.split()
    runs = (parts[at : at + size] for size in range(_LONGEST_NAME, 0, -1) for at in range(2))
    for run in runs if len(parts) <= _TITLE_WORDS * 2 // 3 else ():
        name = " ".join(run)
        is_model = bool(run and _MODEL.fullmatch(run[0]))
        is_plain = all(word[0].isupper() and word.lower() not in STOP_WORDS for word in run)
        if not (run and is_plain) or run == parts or (name.isupper() and not is_model):
            continue
        # One word may have its capital from the start of a sentence, and a thing has an article.
        before = (
            ""
            if is_model
            else r"(?<![Tt]he )(?<![Tt]his )"
            if run[1:]
            else r"(?<=[a-z,] )(?<!the )"
        )
        is_used = re.search(rf"{before}\b{re.escape(name)}(?:['’]s)? [a-z]", prose)
        if is_used and (is_model or name.lower() not in prose):
            return [name]
    return []


def _own_name(title: str, tokens: Sequence[str], names: Sequence[str]) -> list[str]:
    """The title of a text that calls itself by its last words, unless it is about a name."""
    phrase = next(iter(_capitalised(_VERSION.split(title)[0])), [])
    if len(phrase) < 2:
        return []
    ends = "|".join(re.escape(" ".join(phrase[at:]).title()) for at in range(1, len(phrase)))
    uses = len(re.findall(rf"\b[Tt]his (?:{ends})\b", " ".join(filter(str.strip, tokens))))
    if names and (words(names[0])[0] != words(phrase[0])[0] or uses < tokens.count(phrase[0])):
        return []
    return [" ".join(phrase)] if uses >= _FEWEST_USES else []


def _period(cover: str, body: str, file_names: str) -> int | None:
    """The latest year of the first page that the text dwells on, unless the file's name has one."""
    uses = Counter(_YEAR.findall(body))
    years = uses.keys() & _YEAR.findall(file_names) or set(_YEAR.findall(cover))
    most = max((uses[year] for year in years), default=0)
    return max((int(year) for year in years if uses[year] >= 0.6 * most), default=None)


def _names(cover: str, opening: str, tokens: Sequence[str], file_names: str) -> list[str]:
    """The likeliest first: each as the text mostly has it, and as the cover writes it out."""
    first, *rest = cover.split("\n")
    lines = [first[:_LONGEST_TITLE], *filter(_NAME_LINE.fullmatch, rest)]
    phrases = [phrase for line in lines for phrase in _capitalised(line)]
    # Capitals make a name stand out, unless it is always written so.
    mixed = {token.lower() for token in tokens if token.istitle()}
    shouted = (phrase for run in _SHOUTED.findall(cover) for phrase in _capitalised(run))
    phrases += (phrase for phrase in shouted if phrase[0].lower() in mixed)
    by_start = {phrase[0].lower(): phrase for phrase in reversed(phrases)}
    by_initials = {
        "".join(word[0] for word in phrase[:count]).lower(): phrase[:count]
        for phrase in reversed(phrases)
        for count in range(3, len(phrase) + 1)
    }
    by_start = by_initials | by_start
    owners = {word.lower() for word, after in pairwise(tokens) if after == "s"}
    joined = "".join(words(file_names))
    # A cover may show the name only as a logo.
    filed = {phrase[0].lower() for phrase in _capitalised(opening) if _joined(phrase[:1]) in joined}
    scored = []
    for word, name, weight in _used_as_names(tokens, by_start.keys() | filed):
        # EBITDA and JPEG look like IBM, but own nothing, and no cover writes them out.
        is_term = all(it.isalpha() and it.isupper() for it in name)
        if is_term and word not in by_initials and name[-1].lower() not in owners:
            continue
        is_filed = len(spelt := _joined(name)) > 3 and spelt in joined
        if word in by_start or is_filed:
            scored.append((weight * (3 if is_filed else 1), name, by_start.get(word, name)))
    found: dict[str, str] = {}
    for weight, *forms in sorted(scored, reverse=True)[:_MOST_NAMES]:
        for form in forms if weight >= 0.5 * max(scored)[0] else ():
            spelt = " ".join(form[:_LONGEST_NAME]).removesuffix(" &")
            found.setdefault(spelt.lower(), spelt)
    return list(found.values())


def _used_as_names(tokens: Sequence[str], wanted: set[str]) -> Iterator[tuple[str, Phrase, float]]:
    """Those of the words that begin a name, each with that name and how plainly it is one."""
    lower = [token.lower() for token in tokens]
    uses: dict[str, list[int]] = {}
    others: dict[str, list[int]] = {}
    for at in (at for at, word in enumerate(lower[:-1]) if word in wanted and len(word) > 1):
        is_thing = lower[at - 1] in _NOT_BEFORE_A_NAME or _NUMBER.fullmatch(tokens[at + 1])
        if is_thing or tokens[at].islower():
            others.setdefault(lower[at], []).append(at)
        elif not (at and _is_capitalised(tokens[at - 1])) or lower[at - 1] in STOP_WORDS:
            uses.setdefault(lower[at], []).append(at)
    for word, places in uses.items():
        name = _extended(tokens, places)
        same = [each.lower() for each in name]
        misuses = sum(lower[at : at + len(name)] == same for at in others.get(word, ()))
        share = len(places) / (len(places) + misuses)
        # A heading or a label is no use of it.
        after = (tokens[at + len(name) : at + len(name) + 1] for at in places)
        pairs = list(zip(places, map("".join, after), strict=True))
        in_prose = sum(tokens[at - 1].islower() or next_.islower() for at, next_ in pairs)
        # Any word has a capital where it opens a sentence. So that tells nothing of one that the
        # text also has in lower case, and a formula that opens many counts once.
        within = sum(tokens[at - 1].islower() or tokens[at - 1] == "," for at in places)
        opens = {next_ for at, next_ in pairs if next_.islower() and not tokens[at - 1].islower()}
        is_common = not name[1:] and any(tokens[at].islower() for at in others.get(word, ()))
        is_sure = within + (0 if is_common else len(opens)) >= _FEWEST_SURE
        if is_sure and in_prose >= _FEWEST_USES and share > (0.2 if name[1:] else 0.5):
            if all(next_ == "s" for _, next_ in pairs):  # as Macy's
                name[-1] += "'s"
            yield word, name, in_prose * share**2


def _joined(phrase: Phrase) -> str:
    return "".join(words(" ".join(phrase)))


def _capitalised(text: str) -> list[Phrase]:
    phrases: list[Phrase] = [[]]
    for token in _TOKEN.findall(text):
        joins = token == "&" and phrases[-1]
        if joins or (_is_capitalised(token) and token.lower() not in STOP_WORDS):
            phrases[-1].append(token)
        elif phrases[-1]:
            phrases.append([])
    return list(filter(None, phrases))


def _is_capitalised(token: str) -> bool:
    return token != token.lower() and not token[0].islower()


def _extended(tokens: Sequence[str], places: Sequence[int]) -> Phrase:
    """A name goes on for as long as most of its uses have the same next word."""
    name, needed = [], 0.6 * len(places)
    for step in range(_LONGEST_NAME):
        found = {at: tokens[at + step] for at in places if at + step < len(tokens)}
        spelling = Counter(found.values()).most_common(1)[0][0] if found else ""
        places = [at for at, token in found.items() if token.lower() == spelling.lower()]
        if step and (len(places) < needed or not (_is_capitalised(spelling) or spelling == "&")):
            break
        name.append(spelling)
    return name[:-1] if name[-1] == "&" else name
