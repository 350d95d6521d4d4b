"""What is known about an input file, and the pieces in which it is read."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, SupportsInt

from mr_elm.errors import UsageError

WHITESPACE = " "  # as a separator: any run of spaces and tabs
HIVE = "\x01"
SEPARATORS = {"tab": "\t", "\\t": "\t", "whitespace": WHITESPACE, "hive": HIVE}


@dataclass(frozen=True)
class Reading:
    """How the user says that files are to be read. None means: as each file shows."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    quotes: bool = True
    escape: bool | None = None  # whether a backslash protects the next character
    multiline: bool = False
    first_index: int | None = None  # of LIBSVM features
    null: Sequence[str] = ()  # more texts that mean missing
    case: str | None = None
    date_order: str | None = None
    max_bad_rows: int = 0

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise UsageError(f"{self.encoding!r} is not an encoding. Try cp1252.") from None
        name = codecs.lookup(self.encoding).name
        object.__setattr__(self, "encoding", name.removesuffix("-sig"))
        if self.separator is not None:
            separator = SEPARATORS.get(self.separator, self.separator)
            if len(separator.encode()) != 1 or separator in '"\r\n':
                raise UsageError("separator must be one ASCII character, tab, whitespace or hive")
            object.__setattr__(self, "separator", separator)
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"decimal must be '.' or ',', not {self.decimal!r}")
        nulls = [self.null] if isinstance(self.null, str | int | float) else self.null
        object.__setattr__(self, "null", tuple(sorted({str(text).strip() for text in nulls})))
        if self.case not in (None, "fold", "keep"):
            raise UsageError(f"case must be fold or keep, not {self.case!r}")
        if self.date_order not in (None, "dmy", "mdy"):
            raise UsageError(f"date-order must be dmy or mdy, not {self.date_order!r}")
        if self.first_index not in (None, 0, 1):
            raise UsageError("first-index must be 0 or 1")
        if self.max_bad_rows < 0:
            raise UsageError("max-bad-rows must be 0 or more")


class Dialect(NamedTuple):
    separator: str = ","
    quoting: bool = True
    escape: bool = False


class Notation(NamedTuple):
    """How a file's cells are written."""

    decimal: str = "."
    declared: bool = False  # whether the other mark is known to group thousands
    proved: bool = True  # whether the format or a cell shows the mark, which is else a guess
    date_order: str = ""  # "dmy" or "mdy", if a cell or the user has told it
    nulls: tuple[str, ...] = ()  # more texts that mean missing
    classes: tuple[str, ...] = ()  # a label that differs from one of these in case is read as it

    @classmethod
    def unpack(cls, values: list[Any]) -> Self:
        return cls._make(_as_tuples(values))


class Days(NamedTuple):
    """A span of days with both its ends, counted as `date.toordinal` counts."""

    first: int
    last: int


class Condition(NamedTuple):
    """A part of `--where`, with the kind of each column that it names."""

    sql: str
    columns: tuple[tuple[str, str], ...]

    @classmethod
    def unpack(cls, packed: Sequence[Any]) -> "Condition":
        return cls(*_as_tuples(packed))


class View(NamedTuple):
    """How a file's own columns and rows become those of its table. A place is one in `names`."""

    values: tuple[tuple[int, str | None], ...] = ()  # by place, the columns that it does not store
    places: tuple[int | None, ...] = ()  # of those that it stores; by default, the rest in order
    widened: tuple[int, ...] = ()  # stored as float32, and since made float64 by the table
    conditions: tuple[Condition, ...] = ()
    dated: str = ""  # a column whose day must lie in one of the `spans`
    spans: tuple[Days, ...] = ()
    learned: bool = False  # the model has read these rows before, and skipped any bad ones then

    @property
    def tested(self) -> list[str]:
        """The columns that choose the rows."""
        named = [name for condition in self.conditions for name, _ in condition.columns]
        return [*named, self.dated] if self.dated else named

    @classmethod
    def unpack(cls, packed: Sequence[Any]) -> "View":
        view = cls(*_as_tuples(packed))
        conditions, spans = map(Condition._make, view.conditions), map(Days._make, view.spans)
        return view._replace(conditions=tuple(conditions), spans=tuple(spans))


def _as_tuples(packed: Any) -> Any:
    return tuple(map(_as_tuples, packed)) if isinstance(packed, list | tuple) else packed


@dataclass(frozen=True)
class Layout:
    """All that parsing needs. Files with equal layouts can be parsed as one."""

    format: str  # "delimited", "libsvm", "jsonl", "parquet" or "orc"
    names: tuple[str, ...]  # once conformed to a model, as the model spells them
    named: bool = False  # whether the file names its columns itself
    operation: str = "insert"  # or expire, correct, changes, evaluate, predict
    compared: bool = False  # the unused columns are read too, to tell a retry from other rows
    empty_new: str = ""  # what an empty new_COL cell means: "keep" or "missing"
    dialect: Dialect = field(default_factory=Dialect)
    notation: Notation = field(default_factory=Notation)
    header: str = ""  # the header line, to recognise where files were joined
    multiline: bool = False  # quoted cells hold line breaks
    keys: tuple[str, ...] = ()  # the names as JSON Lines spell them
    first_index: int = 1  # of a LIBSVM file's features
    first_index_known: bool = False  # whether the user or an index of 0 has told it
    view: View | None = None  # if the file is part of a partitioned, filtered or lake table

    @property
    def label_decimal(self) -> str:
        """Where commas separate cells, a label such as "1,2" is a list rather than a number."""
        return "." if self.dialect.separator == "," else self.notation.decimal


@dataclass(frozen=True)
class Source:
    uri: str
    size: int
    layout: Layout
    compression: str = ""  # such as "gzip"
    recode: str = ""  # the encoding, if the text must first be made UTF-8 with \n line ends
    skip_bytes: int = 0  # of the decompressed and recoded text, up to the first row
    skip_lines: int = 0
    row_bytes: int = 1  # a typical row's length
    groups: tuple[int, ...] = ()  # the rows in each Parquet row group or ORC stripe
    stamp: str = ""  # that of its `fs.Entry` when it was listed, if a change is to be noticed
    live: str = ""  # a packed mask of the Parquet rows to read, unless they all are

    @property
    def columnar(self) -> bool:
        return self.layout.format in ("parquet", "orc")

    @property
    def splittable(self) -> bool:
        """Whether it is text in which a row starts after every \\n byte."""
        rewritten = self.compression or self.recode or self.layout.dialect.escape
        return not (rewritten or self.layout.multiline or self.columnar)

    @staticmethod
    def pack_all(sources: Sequence["Source"]) -> dict[str, Any]:
        """Plain data for JSON, in which each distinct layout stands once."""
        places: dict[Layout, int] = {}
        files = [{**vars(s), "layout": places.setdefault(s.layout, len(places))} for s in sources]
        return {"layouts": [vars(layout) for layout in places], "files": files}

    @classmethod
    def unpack_all(cls, packed: dict[str, Any]) -> list[Self]:
        types: dict[str, Any] = {
            "names": tuple,
            "keys": tuple,
            "dialect": Dialect._make,
            "notation": Notation.unpack,
            "view": lambda packed: packed and View.unpack(packed),
        }
        layouts = [
            Layout(**given | {key: make(given[key]) for key, make in types.items()})
            for given in packed["layouts"]
        ]
        return [
            cls(**file | {"layout": layouts[file["layout"]], "groups": tuple(file["groups"])})
            for file in packed["files"]
        ]


def as_told(
    sources: Sequence[Source], reading: Reading, classes: Sequence[str] = ()
) -> list[Source]:
    """The sources, with what the user says about their cells, whatever their format."""
    layouts = {}
    for layout in {source.layout for source in sources}:
        order = reading.date_order or layout.notation.date_order
        told = layout.notation._replace(
            date_order=order, nulls=tuple(reading.null), classes=tuple(classes)
        )
        layouts[layout] = replace(layout, notation=told)
    return [replace(source, layout=layouts[source.layout]) for source in sources]


class Place(NamedTuple):
    """`line` lines after byte `offset` of a file. Lines before it are counted only to report it."""

    uri: str
    offset: int = 0
    line: int = 0
    unit: str = "line"

    def after(self, lines: SupportsInt) -> "Place":
        return self._replace(line=self.line + int(lines))


class Chunk(NamedTuple):
    """Whole lines of UTF-8, each ending in \\n. It has `parts` if it was joined from others."""

    layout: Layout
    data: bytes
    place: Place
    parts: tuple["Chunk", ...] = ()
