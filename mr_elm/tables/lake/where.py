"""The text of `--where` → conditions that each row can be tested against by itself."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice, product, takewhile

import polars as pl

from mr_elm.errors import UsageError
from mr_elm.tables.faults import quote
from mr_elm.tables.match import listing, match
from mr_elm.tables.read import conditions
from mr_elm.tables.source import Condition, Layout

# The words that may stand before a bracket. None looks at other rows, at files or at the clock.
OPERATORS = "and or not in between like ilike case when then else"
FUNCTIONS = (
    "abs cast ceil coalesce date date_part day ends_with extract floor greatest hour least left "
    "length lower mod month nullif regexp_like replace right round starts_with strpos substr "
    "substring trim try_cast upper year"
)
UNSTEADY = {"select", "current_date", "current_time", "current_timestamp", "localtimestamp"}
COMPARING = {*"<>=!(-", "not", "in", "between"}
TRIED_KINDS = 256

_ISO_DATE = re.compile(r"'\d{4}-\d\d-\d\d")
_TOKEN = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|`[^`]*`|\w+|\S""")


def split(where: str) -> list[str]:
    """The conditions that AND joins. One that names only partition columns can skip files."""
    tokens = list(_TOKEN.finditer(where))
    words = [token[0].lower() for token in tokens]
    _refuse_unsteady(where, words)
    starts, ends, depth, betweens, has_or = [0], [], 0, 0, False
    for token, word in zip(tokens, words, strict=True):
        depth += (word in ("(", "case")) - (word in (")", "end"))
        if depth < 0:
            break
        if depth:
            continue
        has_or |= word in ("or", "xor")
        if word == "between":
            betweens += 1
        elif word == "and" and betweens:
            betweens -= 1
        elif word == "and":
            ends.append(token.start())
            starts.append(token.end())
    if depth < 0 or words.count("(") != words.count(")"):
        raise UsageError(f"--where {quote(where)}: its brackets do not pair up.")
    if has_or or depth:
        return [where]
    return [where[a:b].strip() for a, b in zip(starts, [*ends, len(where)], strict=True)]


def _refuse_unsteady(where: str, words: list[str]) -> None:
    allowed = f"{OPERATORS} {FUNCTIONS}".split()
    for word, after in zip(words, [*words[1:], ""], strict=True):
        if word in UNSTEADY or (after == "(" and word.isidentifier() and word not in allowed):
            raise UsageError(
                f"--where {quote(where)}: {word} is not allowed, because a row must get the same "
                "answer by itself and at any time. For recent rows, use --window. The functions "
                f"are {', '.join(FUNCTIONS.split())}."
            )
        if word + after in ("--", "/*") or word == ";":
            raise UsageError(f"--where {quote(where)}: give one condition, with no comment.")


def columns_in(sql: str, names: Sequence[str]) -> dict[str, str]:
    """Each column that the condition names: as it is spelled there → as it is in `names`."""
    tokens, found = _TOKEN.findall(sql), {}
    for token, after in zip(tokens, [*tokens[1:], " "], strict=True):
        if token[0] in "'0123456789" or after[0] in "('" or after.lower() == "from":
            continue  # a value, a function, the DATE of DATE '…', or what EXTRACT takes
        spelling = token.strip('"`')
        if name := match(spelling, names):
            found[spelling] = name
    return found


def bound(
    sql: str, cells: Mapping[str, pl.Series], layout: Layout, names: Sequence[str]
) -> Condition:
    """Fix the kind of each column: the first that suits both its `cells` and the condition."""
    choices = [_kinds(column, layout, _compared_with(sql, name)) for name, column in cells.items()]
    cause = "it compares a column with another kind of value" if cells else "it names no column"
    for kinds in islice(product(*choices), TRIED_KINDS if cells else 0):
        columns = tuple(zip(cells, kinds, strict=True))
        try:
            conditions.run(sql, [pl.Series(n, [None], conditions.KINDS[k]) for n, k in columns])
            return Condition(sql, columns)
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0].partition("; valid columns")[0]
    raise UsageError(
        f"--where {quote(sql)} cannot be used: {cause}. Write text and dates in single quotes. "
        f"The columns are {listing(names)}."
    )


def _compared_with(sql: str, spelling: str) -> set[str]:
    """The kinds of the values that stand right beside the column.

    polars would compare a date with a number, and find nothing wrong.
    """
    found = set()
    tokens = [token.strip('"`') for token in _TOKEN.findall(sql)]
    for place in (place for place, token in enumerate(tokens) if token == spelling):
        between = list(takewhile(lambda token: token.lower() in COMPARING, tokens[place + 1 :]))
        value, after, *_ = [*tokens[place + 1 + len(between) :], "", ""] if between else ["", ""]
        if value[:1].isdigit():
            found.add("number")
        elif value.lower() in ("date", "timestamp") and after.startswith("'"):
            found.add("date")
        elif _ISO_DATE.match(value):
            found.add("date or text")
    return found


def _kinds(column: pl.Series, layout: Layout, compared: set[str]) -> list[str]:
    """What the cells could be. A few that do not fit are left for the job to report."""
    filled = column.drop_nulls()

    def fits(kind: str) -> bool:
        return 10 * len(conditions.typed(filled, kind, layout)[1]) <= len(filled)

    spellings = set(filled.unique().head(5).str.to_lowercase())
    if "number" in compared:
        kinds = ["number"]
    elif "date" in compared:
        kinds = ["date"]
    elif "date or text" in compared:
        kinds = ["date", "text"]
    elif not spellings:
        kinds = ["text", "number", "boolean", "date"]
    elif spellings <= {"true", "false"}:
        kinds = ["boolean", "text"]
    else:
        kinds = ["number", "date", "text"]
    return list(filter(fits, kinds))
