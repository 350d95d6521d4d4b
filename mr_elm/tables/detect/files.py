"""Files → sources: tell each one's format and layout from its bytes."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

from mr_elm import fs, limits
from mr_elm.errors import DataError, log, plural
from mr_elm.tables.detect import formats
from mr_elm.tables.detect.dialect import Sniffer
from mr_elm.tables.detect.head import HEAD_BYTES, read_head
from mr_elm.tables.detect.header import Expected
from mr_elm.tables.detect.keys import with_keys
from mr_elm.tables.read import libsvm, orc, parquet
from mr_elm.tables.read.chunks import CHUNK_BYTES, shortened, whole
from mr_elm.tables.source import Layout, Reading, Source
from mr_elm.tables.words import name_key

Data = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

LIBSVM_SCAN = 2**28  # bytes of a LIBSVM file that are searched for its lowest and highest index


def describe(
    entries: list[fs.Entry], reading: Reading, expected: Expected | None, escaped: str = ""
) -> list[Source]:
    """The files that hold anything. `expected` is given if there is a model already."""
    sniffer, sources = Sniffer(reading, expected or Expected(), escaped), []
    for source, head in _openings(entries, reading):
        described = source if head is None else sniffer.describe(source, head)
        if described is None:
            continue
        if described.layout.format == "libsvm":
            described = _measure_libsvm(
                described, reading, CHUNK_BYTES if expected else LIBSVM_SCAN
            )
        separator, _, escape = described.layout.dialect
        if escape and separator not in escaped and reading.escape is None:
            return describe(entries, reading, expected, escaped + separator)  # so are its fellows
        if described.layout.named and not sniffer.expected.keys:
            sniffer.expected = Expected({name_key(name) for name in described.layout.names if name})
        sources.append(described)
    sources = with_keys(sources)
    for source in sources:
        _check_width(source.uri, len(source.layout.names))
    if titled := next((s for s in sources if s.skip_lines > s.layout.named), None):
        count = titled.skip_lines - titled.layout.named
        log.info(f"{titled.uri}: passed over {plural(count, 'line')} above the table.")
    return sources


def _openings(entries: list[fs.Entry], reading: Reading) -> Iterator[tuple[Source, str | None]]:
    """Remote files are opened several at a time, since each costs a round trip."""
    if all(fs.is_local(entry.uri) for entry in entries):
        yield from (_open(entry, reading) for entry in entries)
        return
    with ThreadPoolExecutor(8) as pool:
        for top in range(0, len(entries), 64):
            yield from pool.map(lambda entry: _open(entry, reading), entries[top : top + 64])


def _open(entry: fs.Entry, reading: Reading) -> tuple[Source, str | None]:
    """A columnar file's whole description, or a text file's first lines."""
    start = fs.read(entry.uri, 0, HEAD_BYTES)
    if columnar := formats.columnar_format(entry, start):
        return (orc if columnar == "orc" else parquet).describe_file(entry), None
    formats.refuse_foreign(entry.uri, start)
    compression = formats.compression_of(entry, start)
    source = Source(entry.uri, entry.size, Layout("", ()), compression, stamp=entry.stamp)
    return read_head(source, reading, start)


def _measure_libsvm(source: Source, reading: Reading, scan: int) -> Source:
    """Name its columns: the label, then one for each index."""
    chunks = islice(whole(source), scan // CHUNK_BYTES)
    ranges = [libsvm.index_range(part) for chunk in chunks for part in shortened(chunk)]
    first, last = min(low for low, _ in ranges), max(high for _, high in ranges)
    first = first if reading.first_index is None else reading.first_index
    known = not first or reading.first_index is not None
    _check_width(source.uri, last - first + 2)
    names = ("label", *(f"f{index}" for index in range(first, last + 1)))
    return replace(
        source, layout=Layout("libsvm", names, first_index=first, first_index_known=known)
    )


def _check_width(uri: str, width: int) -> None:
    if width > limits.COLUMNS:
        raise DataError(
            f"{uri} has {width:,} columns, past the limit of {limits.COLUMNS:,}. "
            "Leave columns out of the export, or check its separator and line ends."
        )
