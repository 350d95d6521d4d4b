"""What one cell or one column name means, however it is spelled."""

import math
import re
import unicodedata
from decimal import Context, Decimal
from functools import lru_cache

from mr_elm.tables.source import Notation

# Missing in any column. "NA" and its like are missing only among numbers: it may be a category.
NOTHING = frozenset(["", "?", "\\N"])
NO_NUMBER = frozenset(
    r"|?|\n|na|n/a|n.a.|#n/a|#na|<na>|nan|-nan|null|none|nil|missing|-|--|–|—|.".split("|")  # noqa: SIM905
)
BOOLEANS = {"false": 0.0, "true": 1.0}

_EXPONENT = r"(?:e[-+]?\d+)?"
_PLAIN = re.compile(rf"[-+]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+){_EXPONENT}|inf|infinity)", re.A)
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}", re.A)
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}([., '])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?", re.A)
_LABEL_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?", re.A)


def read_number(cell: str, notation: Notation) -> float | None:
    """The cell's number, NaN if it is missing, or None if it is neither or is ambiguous."""
    text = unicodedata.normalize("NFKC", cell).strip().lower().replace("−", "-")
    if text in NO_NUMBER:
        return math.nan
    if (match := _AMBIGUOUS.fullmatch(text)) and match[1] != notation.decimal:
        return float(text.replace(match[1], "")) if notation.declared else None
    if _PLAIN.fullmatch(text):
        return float(text.replace(",", "."))
    if match := _GROUPED.fullmatch(text):
        return float(f"{match[1].replace(match[2], '')}.{match[3] or 0}")
    return BOOLEANS.get(text)


def is_ambiguous(cell: str) -> bool:
    """Whether its mark could be either a decimal or a thousands mark."""
    return bool(_AMBIGUOUS.fullmatch(cell.strip()))


def is_number(cell: str) -> bool:
    return _PLAIN.fullmatch(cell.strip().lower()) is not None


@lru_cache(maxsize=2**14)
def read_label(cell: str, decimal: str = ".") -> str:
    """One spelling for each category: `+1.0` is `1` and `TRUE` is `true`, but `007` stays."""
    text = unicodedata.normalize("NFC", cell.strip()).replace("\r\n", "\n").replace("\xa0", " ")
    if text in NOTHING:
        return ""
    if len(text) < 100 and _LABEL_NUMBER.fullmatch(number := text.replace(decimal, ".")):
        return f"{Decimal(number).normalize(Context(prec=100)) or Decimal(0):f}"
    return text.lower() if text.lower() in BOOLEANS else text


def name_key(name: str) -> str:
    """Equal for names that differ only in case, or in what stands between their words."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).casefold().strip())
