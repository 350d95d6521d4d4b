"""The work of reading follows the rows that are used, not what else the file holds."""

import gzip
import subprocess
import sys

import numpy as np
import polars as pl
import pyarrow
import pytest
from pyarrow import orc, parquet

import mr_elm
from mr_elm.errors import DataError
from mr_elm.tables.read import delimited
from tests.support import HEADER, table
from tests.tables.test_dialects import save, text

ROWS = table(200)


@pytest.fixture
def slow_bytes(monkeypatch):
    """The sizes of the texts that the careful parser is given."""
    sizes, read_carefully = [], delimited._read_carefully

    def counted(chunk, *rest):
        sizes.append(len(chunk.data))
        return read_carefully(chunk, *rest)

    monkeypatch.setattr(delimited, "_read_carefully", counted)
    return sizes


@pytest.mark.parametrize("odd", ["", ",,,", "1,2", ",".join(HEADER), '1,2,5" red,a'])
def test_one_odd_line_does_not_slow_the_others(tmp_path, slow_bytes, odd):
    data = save(tmp_path / "d", text(ROWS * 20) + odd + "\n" + text(ROWS * 20, None))
    assert mr_elm.train(data, tmp_path / "m", hidden=2, max_bad_rows=1).rows >= 8000
    assert sum(slow_bytes) < 100


def test_an_early_bad_row_of_an_archive_is_refused_at_once(tmp_path, slow_bytes):
    mr_elm.train(save(tmp_path / "clean", text(ROWS)), tmp_path / "model", hidden=2)
    # The archive is cut short, which a reader that went on to its end would report.
    content = gzip.compress(text(ROWS).encode()) + gzip.compress(b"x\n" * 2**23) * 9
    data = save(tmp_path / "d", content[:-5])
    with pytest.raises(DataError, match="line 202"):
        mr_elm.train(data, tmp_path / "m", hidden=2)
    with pytest.raises(DataError, match="line 202"):
        mr_elm.update(tmp_path / "model", insert=data)
    assert sum(slow_bytes) < 2**21


@pytest.mark.parametrize("line", [b"\n", b",,,\r\n"])
def test_an_archive_of_blank_lines(tmp_path, slow_bytes, line):
    expected = mr_elm.train(save(tmp_path / "clean", text(ROWS)), tmp_path / "a", hidden=2).digest
    blanks = gzip.compress(line * (2**23 // len(line))) * 4
    data = save(tmp_path / "d", blanks + gzip.compress(text(ROWS).encode()) + blanks)
    assert mr_elm.train(data, tmp_path / "b", hidden=2).digest == expected
    assert not slow_bytes
    with pytest.raises(DataError, match="empty"):
        mr_elm.train(save(tmp_path / "none", blanks), tmp_path / "c")


def peak_megabytes(data, model):
    code = (
        "import sys, mr_elm; mr_elm.train(*sys.argv[1:], hidden=2, threads=2); "
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    line = [sys.executable, "-c", code, data, model]
    return int(subprocess.run(line, capture_output=True, check=True).stdout) // 1024


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_a_small_file_that_repeats_long_text(tmp_path, kind):
    """It holds 800 MB once it is unpacked."""
    short = pl.DataFrame(ROWS * 200, HEADER, orient="row").to_pandas().pipe(pyarrow.table)
    texts = [f"{n} " + "lorem ipsum " * 1700 for n in range(8)]
    notes = pyarrow.DictionaryArray.from_arrays(np.arange(1000, dtype=np.int32) % 8, texts)
    long = short.add_column(0, "note", pyarrow.chunked_array([notes.dictionary_decode()] * 40))
    write = orc.write_table if kind == "orc" else parquet.write_table
    write(short, tmp_path / "short", compression="zstd")
    write(long, tmp_path / "long", compression="zstd")
    usual = peak_megabytes(tmp_path / "short", tmp_path / "a")
    assert peak_megabytes(tmp_path / "long", tmp_path / "b") < usual + 400
