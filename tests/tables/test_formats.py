"""Hadoop's files, other archives and JSON Lines are read. Other formats are named."""

import gzip
import io
import json
import lzma
import pickle
import sqlite3
import tarfile
import zlib
from contextlib import closing
from pathlib import Path

import cramjam
import numpy as np
import polars as pl
import pyarrow
import pytest
from pyarrow import orc

import mr_elm
from mr_elm.errors import DataError
from tests.support import HEADER, read, table
from tests.tables.test_dialects import save, text

HADOOP = Path(__file__).with_name("hadoop-files")
CSV = (HADOOP / "rows.csv").read_bytes()
FRAME = pl.read_csv(CSV)


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def as_orc(frame, **options):
    return written(
        lambda file: orc.write_table(frame.to_pandas().pipe(pyarrow.table), file, **options)
    )


def in_halves(compress):
    return bytes(compress(CSV[:700])) + bytes(compress(CSV[700:]))


ARCHIVES = {
    **{path.name: path.read_bytes() for path in sorted(HADOOP.glob("[ab]*"))},
    "deflate members": in_halves(zlib.compress),
    "fastest deflate": zlib.compress(CSV, 1),
    "zstd frames": in_halves(cramjam.zstd.compress),
    "lz4 frames": in_halves(cramjam.lz4.compress),
    "xz members": in_halves(lzma.compress),
}
FILES = {
    **ARCHIVES,
    **{f"orc {codec}": as_orc(FRAME, compression=codec) for codec in ("zlib", "snappy", "zstd")},
    "orc stripes": as_orc(FRAME.cast({"x": pl.Float32}), stripe_size=1, batch_size=16),
    "orc of old hive": as_orc(FRAME.rename({n: f"_col{i}" for i, n in enumerate(HEADER)})),
    "json lines": FRAME.write_ndjson().encode(),
    "json lines in zstd": bytes(cramjam.zstd.compress(FRAME.write_ndjson().encode())),
    "json lines of text": b"\xef\xbb\xbf"
    + FRAME.cast(pl.String).write_ndjson().replace("\n", "\r\n\r\n").encode(),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    model = mr_elm.train(HADOOP / "rows.csv", folder / "model", hidden=8)
    mr_elm.predict(HADOOP / "rows.csv", folder / "model", folder / "out.csv", proba=True)
    return model, read(folder / "out.csv")


@pytest.mark.parametrize("name", FILES)
def test_a_format_trains_and_predicts_as_csv_does(name, clean, tmp_path):
    (model, predictions), data = clean, save(tmp_path / "data", FILES[name])
    assert mr_elm.train(data, tmp_path / "own", hidden=8).digest == model.digest
    mr_elm.predict(data, model.folder.uri, tmp_path / "out.csv", proba=True, threads=3)
    assert read(tmp_path / "out.csv") == predictions


@pytest.mark.parametrize("runner", ["inline", "local"])
def test_every_format_at_once_through_mrjob(clean, tmp_path, runner):
    for name, content in FILES.items():
        save(tmp_path / "d" / name, content)
    data, like = [tmp_path / "d", *HADOOP.glob("empty.*")], clean[0].folder.uri
    mr_elm.train(data, tmp_path / "model", like=like, runner=runner)
    copies = save(tmp_path / "all.csv", pl.concat([FRAME] * len(FILES)).write_csv())
    assert mr_elm.verify(copies, tmp_path / "model")


@pytest.mark.parametrize("name", [*ARCHIVES, "orc zlib"])
def test_a_cut_file_is_never_half_read(name, clean, tmp_path):
    data = save(tmp_path / name, FILES[name][:-7])
    with pytest.raises(DataError, match="truncated or damaged"):
        mr_elm.verify(data, clean[0].folder.uri, max_bad_rows=100)


@pytest.mark.parametrize("header", ["x^2,y,colour,label", "ORCID,y,c,t", "x\x01y\x01c\x01t"])
def test_text_that_starts_as_an_archive_does(tmp_path, header):
    body = text(table(50), None, delimiter="," if "," in header else "\x01")
    assert (
        mr_elm.train(save(tmp_path / "d", f"{header}\n{body}"), tmp_path / "m", hidden=2).rows == 50
    )


def test_json_lines_may_leave_out_missing_cells(tmp_path):
    rows = table(6000)
    for row in rows[:5000]:
        row[1] = None
    objects = [dict(zip(HEADER, row, strict=True)) for row in rows]
    lines = [json.dumps({k: v for k, v in one.items() if v is not None}) for one in objects]
    lines[7] = json.dumps(objects[7] | {"y": float("nan")})
    save(tmp_path / "d" / "part-0", "\n".join(lines[:5]))
    save(tmp_path / "d" / "part-1", "\n".join(lines[5:]))
    expected = mr_elm.train(save(tmp_path / "d.csv", text(rows)), tmp_path / "a", hidden=4)
    assert mr_elm.train(tmp_path / "d", tmp_path / "b", hidden=4).digest == expected.digest
    with pytest.raises(DataError, match="has no column 'y'"):
        mr_elm.update(tmp_path / "b", insert=tmp_path / "d" / "part-0")


@pytest.mark.parametrize("line", ['{"x": 1,', "[1, 2]", '{"x": "high", "label": "a"}'])
def test_a_bad_json_line_is_one_bad_row(clean, tmp_path, line):
    data = save(tmp_path / "d", f"{FRAME[:9].write_ndjson()}{line}\n{FRAME[9:].write_ndjson()}")
    with pytest.raises(DataError, match="line 10: "):
        mr_elm.verify(data, clean[0].folder.uri)
    assert mr_elm.verify(data, clean[0].folder.uri, max_bad_rows=1)


def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table t (x)")
        return connection.serialize()


def tar(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.add(HADOOP / "rows.csv", "rows.csv")


PANDAS = FRAME.to_pandas()
TRANSACTION = dict.fromkeys(["operation", "originalTransaction", "bucket", "rowId", "row"], 0)
OTHERS = [
    ("an Avro file", (HADOOP / "rows.avro").read_bytes()),
    ("a Hadoop SequenceFile", (HADOOP / "rows.seq").read_bytes()),
    ("transactional Hive table", as_orc(pl.DataFrame(TRANSACTION))),
    ("Arrow or Feather", written(FRAME.write_ipc)),
    ("Arrow or Feather", written(FRAME.write_ipc_stream)),
    ("inside an archive", gzip.compress(written(FRAME.write_parquet))),
    ("a tar archive", written(tar)),
    ("Snappy stream", bytes(cramjam.snappy.compress(CSV))),
    ("SQLite", database()),
    ("NumPy", written(lambda file: np.save(file, np.eye(3)))),
    ("pickle", pickle.dumps([1, 2])),
    ("Stata", written(lambda file: PANDAS.to_stata(file, version=118))),
    ("one JSON document", FRAME.write_json()),
    ("one JSON document", PANDAS.to_json()),
    ("one JSON document", PANDAS.to_json(orient="split")),
    ("one JSON document", PANDAS.to_json(orient="records", indent=2)),
    ("XML or HTML", PANDAS.to_html()),
    ("ARFF", "% iris\n@relation iris\n@attribute x real\n@attribute t {a}\n@data\n" + "1,a\n" * 9),
    ("Vowpal Wabbit", "0 |f a:0.346 b:-1.373 |c k0\n1 |f a:0.822 b:-0.552 |c k1\n" * 9),
    ("SQL dump", "-- dump\n\nINSERT INTO t VALUES (1,'a');\n" * 9),
    ("drawn for the eye", "| x | t |\n|---|---|\n" + "| 1 | a |\n" * 9),
    ("neither text nor", b"\x07\0" + np.random.default_rng(0).bytes(3000)),
]


@pytest.mark.parametrize(("words", "content"), OTHERS, ids=[words for words, _ in OTHERS])
def test_another_format_is_named(tmp_path, words, content):
    with pytest.raises(DataError, match=words):
        mr_elm.train(save(tmp_path / "data", content), tmp_path / "model", hidden=2)
