"""The same rows give the same model, however they were saved."""

import bz2
import csv
import gzip
import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import dump_svmlight_file

import mr_elm
from tests.support import HEADER, read, table, write

ROWS = table(150)
ROWS[3][0] = ROWS[70][1] = ROWS[5][2] = ""
for row in ROWS[::7]:
    row[2] = "NA"


def text(rows=ROWS, header=HEADER, missing="", **dialect):
    buffer = io.StringIO()
    body = [[missing if cell == "" and j < 2 else cell for j, cell in enumerate(r)] for r in rows]
    csv.writer(buffer, **{"lineterminator": "\n", **dialect}).writerows(
        [header] * bool(header) + body
    )
    return buffer.getvalue()


def parquet(float_type):
    buffer = io.BytesIO()
    frame = pl.read_csv(CLEAN.encode()).cast(
        {"x": float_type, "y": float_type, "colour": pl.Categorical}
    )
    frame.write_parquet(buffer, row_group_size=40)
    return buffer.getvalue()


def halves(compress):
    return compress(CLEAN[:1000].encode()) + compress(CLEAN[1000:].encode())


CLEAN = text()
SPACED = [[cell if cell != "" else "?" for cell in row] for row in ROWS]
VARIANTS = {
    "bom and crlf": "\ufeff" + text(lineterminator="\r\n"),
    "cr": text(lineterminator="\r"),
    "no final line end": CLEAN[:-1],
    "tsv": text(delimiter="\t"),
    "pipes": text(delimiter="|"),
    "decimal commas": text(delimiter=";").replace(".", ","),
    "quoted decimal commas": text(quoting=csv.QUOTE_ALL).replace(".", ","),
    "quoted": text(quoting=csv.QUOTE_ALL),
    "spaces round cells": CLEAN.replace(",", " , "),
    "spaces round quotes": text(quoting=csv.QUOTE_ALL).replace(",", " , "),
    "whitespace": "  " + text(SPACED, delimiter=" ").replace(" ", "  \t").replace("\n", " \n  "),
    "hive": text(
        [[cell if cell != "" else r"\N" for cell in r] for r in ROWS], None, delimiter="\x01"
    ),
    "blank lines": CLEAN.replace("a\n", "a\n\n").replace("b\n", "b\n\r\n  \n"),
    "title lines": "Sales report, all shops\n\n# exported today\n" + CLEAN,
    "padded title": "Sales report,,,\n,,,\n" + CLEAN,
    "sep line": "sep=;\n" + text(delimiter=";"),
    "joined files": text(ROWS[:60]) + "\ufeff" + text(ROWS[60:]),
    "no header": text(header=None),
    "header in capitals": text(header=[f" {name.upper()}" for name in HEADER]),
    "other order": text([[r[2], r[1], r[0], r[3]] for r in ROWS], ["colour", "y", "x", "label"]),
    "extra columns": text(
        [[i, f'a, "{i}"', *r] for i, r in enumerate(ROWS)], ["id", "note", *HEADER]
    ),
    "quoted line breaks": text(
        [[f"a\n{i},\r\nb", *r] for i, r in enumerate(ROWS)], ["note", *HEADER]
    ),
    "inch marks": re.sub(r"(?m)^(?=.)", lambda m: f'{m.start()}" tall,', CLEAN).replace(
        '0" tall', "note", 1
    ),
    "spark's escapes": text(
        [[f'5" disk, {i}', *r] for i, r in enumerate(ROWS)], ["note", *HEADER]
    ).replace('""', '\\"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    **{
        f"missing as {word}": text(missing=word)
        for word in ("NA", "NaN", "null", "?", "#N/A", " ", "-")
    },
    "gzip members": halves(gzip.compress),
    "bzip2 members": halves(bz2.compress),
    "parquet": parquet(pl.Float64),
    "parquet float32": parquet(pl.Float32),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    model = mr_elm.train(write(folder / "clean.csv", ROWS), folder / "model", hidden=8)
    mr_elm.predict(folder / "clean.csv", folder / "model", folder / "out.csv", proba=True)
    return model, read(folder / "out.csv")


def save(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_trains_expires_and_predicts_as_the_clean_file(name, clean, tmp_path):
    (model, predictions), data = clean, save(tmp_path / "data", VARIANTS[name])
    assert mr_elm.train(data, tmp_path / "own", hidden=8).digest == model.digest
    assert (
        mr_elm.train(data, tmp_path / "like", like=model.folder.uri, threads=3).digest
        == model.digest
    )
    assert mr_elm.update(tmp_path / "like", expire=data, runner="inline").rows == 0
    mr_elm.predict(data, model.folder.uri, tmp_path / "out.csv", proba=True)
    assert read(tmp_path / "out.csv") == predictions


def test_a_category_called_na_survives(clean):
    assert {"na", ""} < set(clean[0].spec.encoding.categories[0].values)


def test_a_folder_of_mixed_parts(clean, tmp_path):
    save(tmp_path / "d" / "_SUCCESS", "")
    save(tmp_path / "d" / ".part-0.crc", b"crc\0\xff")
    save(tmp_path / "d" / "part-0", text(ROWS[:1], None))
    save(tmp_path / "d" / "part-1.gz", gzip.compress(text(ROWS[1:50]).encode()))
    save(tmp_path / "d" / "part-2", "")
    save(tmp_path / "d" / "part-3", text([]))
    save(tmp_path / "d" / "part-4", text(ROWS[50:90], None, delimiter="\t"))
    pl.read_csv(text(ROWS[90:]).encode()).write_parquet(tmp_path / "d" / "part-5")
    assert mr_elm.train(tmp_path / "d", tmp_path / "model", hidden=8).digest == clean[0].digest


@pytest.mark.parametrize("header", [HEADER, None])
def test_two_thousand_parts(tmp_path, header):
    rows = table(4000)
    for number in range(2000):
        write(tmp_path / "d" / f"part {number},[x]", rows[number::2000], header)
    mr_elm.train(tmp_path / "d", tmp_path / "model", hidden=4)
    assert mr_elm.verify(write(tmp_path / "all.csv", rows), tmp_path / "model")
    write(tmp_path / "d" / "part 1234,[x]", [rows[0], ["bad", *rows[0][1:]]], header)
    with pytest.raises(mr_elm.MrElmError, match=rf"part 1234,\[x\], line {2 + bool(header)}:"):
        mr_elm.verify(tmp_path / "d", tmp_path / "model")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_their_option(tmp_path, encoding):
    content = "Café report\n" + CLEAN.replace("green", "grün")
    expected = mr_elm.train(save(tmp_path / "utf8.csv", content), tmp_path / "a", hidden=4).digest
    data = save(tmp_path / "other.csv", content.encode(encoding))
    with pytest.raises(mr_elm.MrElmError, match=r"other\.csv.*--encoding"):
        mr_elm.train(data, tmp_path / "b")
    assert mr_elm.train(data, tmp_path / "b", hidden=4, encoding=encoding).digest == expected


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_mixes_with_csv(tmp_path, zero_based):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 6)).round(3) * (rng.random((200, 6)) < 0.4)
    y, sparse = (x[:, 0] > 0) * 2 - 1, tmp_path / "sparse"
    dump_svmlight_file(x, y, str(sparse), zero_based=zero_based, comment="made by a test")
    dense = write(tmp_path / "dense.csv", np.c_[x, y], list("abcdefy"))
    digest = mr_elm.train(dense, tmp_path / "a", hidden=8).digest
    assert mr_elm.train(sparse, tmp_path / "b", hidden=8).digest == digest
    assert mr_elm.verify(sparse, tmp_path / "a", runner="inline")
    assert (
        mr_elm.update(tmp_path / "b", expire=write(tmp_path / "first.csv", np.c_[y, x], None)).rows
        == 0
    )


def test_labels_keep_one_spelling(tmp_path):
    rows = [[x, label] for x, label in enumerate(["1", "1.0", "+1", "0", "-0.0", "1e0"])]
    assert mr_elm.train(write(tmp_path / "d.csv", rows, ["x", "t"]), tmp_path / "a").classes == [
        "0",
        "1",
    ]
    rows = [[x, x % 2 == 0] for x in range(9)]
    model = mr_elm.train(write(tmp_path / "e.csv", rows, ["x", "t"]), tmp_path / "b", hidden=4)
    pl.DataFrame(rows, ["x", "t"], orient="row").write_parquet(tmp_path / "e.parquet")
    assert model.classes == ["False", "True"]
    assert mr_elm.verify(tmp_path / "e.parquet", tmp_path / "b")


def test_a_header_of_positions_is_no_row(tmp_path):
    x = np.random.default_rng(0).normal(size=(30, 3))
    assert (
        mr_elm.train(write(tmp_path / "d.csv", x, [0, 1, 2]), tmp_path / "m", hidden=4).rows == 30
    )


@pytest.mark.parametrize("header", [HEADER[:3], None])
def test_prediction_needs_no_target(clean, tmp_path, header):
    data = write(tmp_path / "d.csv", [row[:3] for row in ROWS], header)
    mr_elm.predict(data, clean[0].folder.uri, tmp_path / "out.csv", proba=True)
    assert read(tmp_path / "out.csv") == clean[1]


@pytest.mark.parametrize("first", [",,,a", "NA,NA,red,a", ",,mauve,d", "1,2,x,label"])
@pytest.mark.parametrize("header", [HEADER, None])
def test_a_headerless_delta_keeps_its_first_row(tmp_path, header, first):
    mr_elm.train(write(tmp_path / "d.csv", ROWS, header), tmp_path / "model", hidden=2)
    delta = save(tmp_path / "n.csv", f"{first}\n" + "1,2,blue,b\n" * 4)
    assert mr_elm.update(tmp_path / "model", insert=delta).rows == len(ROWS) + 5


def test_tables_of_text_alone(tmp_path):
    body = "Oslo,M,yes\n" + "Rome,S,no\n" * 8
    joined = f'city,size,t\n{body}"city","size","t"\n{body}'
    assert mr_elm.train(save(tmp_path / "d.csv", joined), tmp_path / "model", hidden=2).rows == 18
    assert (
        mr_elm.predict(save(tmp_path / "bare.csv", body), tmp_path / "model", tmp_path / "out") == 9
    )
    with pytest.raises(mr_elm.MrElmError, match="Its columns are 'p', 'q', 'r'"):
        mr_elm.update(tmp_path / "model", insert=save(tmp_path / "n.csv", f"p,q,r\n{body}"))


@pytest.mark.parametrize("names", [[0, 1, 2], [400, 410, 420]])
def test_a_header_of_numbers_without_its_target(tmp_path, names):
    x = np.random.default_rng(0).normal(size=(30, 3)).tolist()
    data = write(tmp_path / "d.csv", [[*row, "ab"[row[0] > 0]] for row in x], [*names, "y"])
    assert mr_elm.train(data, tmp_path / "model", hidden=2).rows == 30
    assert (
        mr_elm.predict(write(tmp_path / "x.csv", x, names), tmp_path / "model", tmp_path / "out")
        == 30
    )


def test_parquet_of_other_types_and_an_index(tmp_path):
    frame = pd.DataFrame(table(50), columns=HEADER)
    frame.insert(0, "when", pd.date_range("2026-01-01", periods=50, tz="+05:30"))
    frame.insert(0, "tags", [[n] for n in range(50)])
    frame[frame["x"] > -1].to_parquet(tmp_path / "d.parquet")
    info = mr_elm.train(tmp_path / "d.parquet", tmp_path / "model", hidden=2).info()
    assert (info["target"], set(info["left_out"])) == (
        ["label"],
        {"__index_level_0__"},
    )
