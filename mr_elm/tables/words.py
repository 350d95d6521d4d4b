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
# These mean false and true only in a column that the model knows to be one of such values.
TRUTH_PAIRS = (("false", "true"), ("f", "t"), ("no", "yes"), ("n", "y"), ("0", "1"))
TRUTHS = {word: truth for pair in TRUTH_PAIRS for truth, word in enumerate(pair)}
# How databases, pandas and spreadsheets print a missing text. Format 1 reads them as words.
NULLS = NOTHING | {"NULL", "NaN", "nan", "<NA>", "#N/A"}
AMBIGUOUS = r"[-+]?[1-9]\d{0,2}([.,])\d{3}"

_EXPONENT = r"(?:e[-+]?\d+)?"
_PLAIN = re.compile(rf"[-+]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+){_EXPONENT}|inf|infinity)", re.A)
_AMBIGUOUS = re.compile(AMBIGUOUS, re.A)
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}([., '])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?", re.A)
LABEL_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?", re.A)
CODE = re.compile(r"-?\d+\.\d*[1-9]0+|\d+E\d+", re.A)  # such as version 3.10, or room 2E1
INVISIBLE = dict.fromkeys(map(ord, "\xad\u200b\u200e\u200f\u2060\ufeff"))
_TYPOGRAPHIC = str.maketrans("‘’“”‐–—−", "''\"\"----")


def read_number(cell: str, notation: Notation) -> float | None:
    """The cell's number, NaN if it is missing, or None if it is neither or is ambiguous."""
    text = _plain_characters(cell)
    if text in NO_NUMBER:
        return math.nan
    if (match := _AMBIGUOUS.fullmatch(text)) and match[1] != notation.decimal:
        return float(text.replace(match[1], "")) if notation.declared else None
    if _PLAIN.fullmatch(text):
        return float(text.replace(",", "."))
    if match := _GROUPED.fullmatch(text):
        return float(f"{match[1].replace(match[2], '')}.{match[3] or 0}")
    return BOOLEANS.get(text)


def _plain_characters(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().lower().replace("−", "-")


def ambiguous_mark(cell: str) -> str:
    """Its mark, if that could be either a decimal or a thousands mark. Otherwise ""."""
    match = _AMBIGUOUS.fullmatch(_plain_characters(cell))
    return match[1] if match else ""


def is_ambiguous(cell: str) -> bool:
    return bool(ambiguous_mark(cell))


def is_number(cell: str) -> bool:
    return _PLAIN.fullmatch(cell.strip().lower()) is not None


@lru_cache(maxsize=2**14)
def read_label(cell: str, decimal: str = ".") -> str:
    """One spelling for each category: `+1.0` is `1` and `TRUE` is `true`, but `007` stays."""
    text = unicodedata.normalize("NFC", cell.strip()).replace("\r\n", "\n").replace("\xa0", " ")
    if text in NOTHING:
        return ""
    if len(text) < 100 and LABEL_NUMBER.fullmatch(number := text.replace(decimal, ".")):
        return f"{Decimal(number).normalize(Context(prec=100)) or Decimal(0):f}"
    return text.lower() if text.lower() in BOOLEANS else text


@lru_cache(maxsize=2**14)
def tidy_label(cell: str, decimal: str = ".") -> str:
    """`read_label` for format 2: odd spaces go, and a code such as `3.10` stays as it is."""
    text = " ".join((cell if cell.isascii() else cell.translate(INVISIBLE)).strip("\0").split())
    if text in NULLS:
        return ""
    return code if CODE.fullmatch(code := text.replace(decimal, ".")) else read_label(text, decimal)


@lru_cache(maxsize=2**14)
def fold(label: str) -> str:
    """Equal for labels that differ in case, Unicode form, a final stop or a fraction's zeros."""
    if not label.isascii():
        label = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", label).casefold())
        label = label.translate(_TYPOGRAPHIC)
    if label.endswith("0") and "." in label and CODE.fullmatch(label):
        return label.rstrip("0")
    label = label.lower().rstrip(".") or label
    return "" if label == "null" else label


def name_key(name: str) -> str:
    """Equal for names that differ only in case, or in what stands between their words."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).casefold().strip())
