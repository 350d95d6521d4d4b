"""A file that is replaced during a run is refused, even if its size and time stay the same."""

import gzip
import io
import os

import polars as pl
import pytest

import mr_elm
from mr_elm import fs
from mr_elm.errors import MrElmError
from mr_elm.jobs import prepare
from tests.support import table
from tests.tables.test_dialects import save, text

ROWS = table(200)


def encoded(rows, kind):
    data = text(rows).encode()
    if kind == "parquet":
        buffer = io.BytesIO()
        pl.read_csv(data).write_parquet(buffer, compression="uncompressed")
        return buffer.getvalue()
    return gzip.compress(data, compresslevel=0) if kind == "gzip" else data


def swapped(kind):
    """Two files of one size, which differ in one number."""
    return [encoded([[x, 0.5, "red", "a"], *ROWS], kind) for x in (0.12345, 0.54321)]


def once_prepared(monkeypatch, change):
    """Make the change after the files have been listed and described, and before they are read."""
    update_job = prepare.update_job

    def prepared(*arguments, **options):
        job = update_job(*arguments, **options)
        change()
        return job

    monkeypatch.setattr(prepare, "update_job", prepared)


def put(uri, data):
    with fs.writer(uri) as stream:
        stream.write(data)


@pytest.fixture
def model(tmp_path):
    mr_elm.train(save(tmp_path / "train.csv", text(ROWS)), tmp_path / "model", hidden=4)
    return tmp_path / "model"


@pytest.mark.parametrize("kind", ["csv", "gzip", "parquet"])
def test_a_replaced_file_on_every_store(model, store_root, monkeypatch, kind):
    (old, new), uri = swapped(kind), f"{store_root}/day"
    assert len(old) == len(new)
    put(uri, old)
    once_prepared(monkeypatch, lambda: put(uri, new))
    with pytest.raises(MrElmError, match="day changed after the run began"):
        mr_elm.update(model, insert=uri)
    assert mr_elm.load(model).version == 1


@pytest.mark.parametrize("runner", ["embedded", "inline", "local"])
def test_a_file_rewritten_in_place_with_its_old_time(model, tmp_path, monkeypatch, runner):
    old, new = swapped("csv")
    status = (path := save(tmp_path / "day", old)).stat()

    def rewrite():
        path.write_bytes(new)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    once_prepared(monkeypatch, rewrite)
    with pytest.raises(MrElmError, match="changed after the run began"):
        mr_elm.update(model, insert=path, runner=runner)


def test_the_change_is_blamed_for_the_bad_rows_that_it_makes(model, tmp_path, monkeypatch):
    path = save(tmp_path / "day", old := swapped("csv")[0])
    once_prepared(monkeypatch, lambda: path.write_bytes(b"x" * (len(old) - 1) + b"\n"))
    with pytest.raises(MrElmError, match="changed after the run began"):
        mr_elm.update(model, insert=path)
