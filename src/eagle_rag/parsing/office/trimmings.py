"""What a sheet shows besides its values, and what it does not show of them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

Show = Callable[[float], str]
Place = tuple[int, int]
"""A cell's row and column, from 0."""

LAST_COLUMN = 16_384

BUILT_IN = {9: "0%", 10: "0.00%"}
"""The number formats that Excel does not spell out, of those that change a meaning."""

_LITERAL = re.compile(r'"[^"]*"|\\.|_.')
_CURRENCY = re.compile(r"[€£¥₹₩₽]|(?<!\[)\$")
_MARGIN_CODE = re.compile(r'&(?:"[^"]*"|K[0-9A-F]{6}|\d+|[A-Z])')


@dataclass(frozen=True, slots=True)
class Trimmings:
    remarks: list[str] = field(default_factory=list)  # comments, text boxes, headers and footers
    formats: Iterable[tuple[int, int, Show]] = ()  # of numbers, by row and column
    texts: dict[Place, str] = field(default_factory=dict)  # shown in place of the value
    bold: list[Place] = field(default_factory=list)
    hidden_columns: set[int] = field(default_factory=set)
    merges: list[tuple[Place, Place]] = field(default_factory=list)  # if calamine gives none


def show_as(code: str) -> Show | None:
    """Follow a number format where it changes the meaning: 15%, $12.50 and the postcode 00123."""
    if code and not code.strip(";"):
        return lambda value: ""  # how a number is hidden
    code = code.partition(";")[0][:255]  # the longest that Excel allows
    bare = _LITERAL.sub("", code)
    decimals = len(found[1]) if (found := re.search(r"\.([0#]+)", bare)) else 0
    if "%" in bare:
        return lambda value: f"{value:.{max(decimals, _typed(value) - 2)}%}"
    if (sign := _CURRENCY.search(code)) and "0" in bare:
        return partial(_money, sign[0], decimals)
    return f"{{:0{len(code)}.0f}}".format if re.fullmatch("00+", code) else None


def _money(sign: str, decimals: int, value: float) -> str:
    decimals = max(decimals, 2 * bool(value % 1), _typed(value))
    return f"{'-' * (value < 0)}{sign}{abs(value):.{decimals}f}"


def _typed(value: float) -> int:
    """The decimals of a short number, which a format must not round away: 2.5% is not 2%."""
    short = f"{value:.4g}"
    return len(short.partition(".")[2]) if float(short) == value and "e" not in short else 0


def margin(coded: str) -> str:
    """Give the words of a header or footer, without Excel's codes for fonts and page numbers."""
    return _MARGIN_CODE.sub(" ", coded).strip()
