"""What cannot be read is refused with its place and its cause."""

import bz2
import gzip

import pytest

import mr_elm
from mr_elm import limits
from mr_elm.errors import DataError, MrElmError
from mr_elm.tables.detect import sample
from tests.support import table, write
from tests.tables.test_dialects import CLEAN, VARIANTS, save, text

LONG = text(table(8000))  # longer than the head from which a layout is told
CASES = {
    "short row": (CLEAN + "1,2,red\n", "line 152: the table has 4 columns, but this row has 3"),
    "long row": (CLEAN + "1,2,red,a,b\n1,2,red\n", "line 152: the table has 4 columns"),
    "short first row": ("1,2\n" + text(header=None), "line 1: the table has 4 columns"),
    "stray word": (CLEAN + "1,high,red,a\n", "line 152: column 'y': 'high' is not a number"),
    "missing label": (CLEAN + "1,2,red,\n", "line 152: column 'label': an empty cell"),
    "open quote": (CLEAN + '1,2,"red,a\n1,2,red,a\n', "line 152: a quote opens here"),
    "late line break": (LONG + '1,2,"r\ned",a\n', "line 8002: .*--multiline"),
    "late bad byte": (LONG.encode() + b"1,2,gr\xfcn,a\n", "line 8002: .*--encoding"),
    "ambiguous number": (CLEAN + '"1,234",2,red,a\n', "line 152: .*'1,234'.*--decimal"),
    "thousands points": ("a;b;t\n" + "1,5;3.750;x\n" * 9, "line 2: .*'3.750'.*--decimal"),
    "amounts": ("a,t\n" + "".join(f"${n}.50,x\n" for n in range(40)), "'\\$0.50' is a number with"),
    "total row": ("k,a,t\np,1.5,2.5\nq,2,3.1\nTotal,3.5,5.6\n,,\n", "line 4: .*row of totals"),
    "word among classes": (
        "a,t\n" + "1.5,0\n2.5,1\n" * 9 + "3,oops\n",
        "line 20: .*'oops' is a word",
    ),
    "infinite target": ("a,t\n1,0.5\n2,0.7\n3,inf\n", "line 4: column 't'.*finite"),
    "two of a name": ("a,a,t\n1,2,x\n", "two columns named 'a'"),
    "a name too few": ("a,b\n" + "x,1,2\n" * 5, "2 names, but the rows have 3"),
    "stray quotes": ('a\tb\tt\n1\t"Best\tx\n2\tok\ty\n3\ta 5" disk\tx\n', "line 2: .*--no-quotes"),
    "free text target": (
        "a,t\n" + "".join(f"{n}.5,k {n}\n" for n in range(40)),
        "another --target",
    ),
    "words among amounts": (
        "a,t\n" + "".join(f"1,{n}.5\n" for n in range(40)) + "1,p\n1,q\n1,r\n" * 3,
        "line 42: column 't': 'p' is not a finite number",
    ),
    "header alone": ("a,b,t\n", "no rows"),
    "empty": ("", "empty"),
    "one column": ("t\nx\ny\n", "No column is left"),
    "cut gzip": (gzip.compress(LONG.encode())[:-5], "truncated"),
    "cut bzip2": (bz2.compress(LONG.encode())[:-5], "truncated"),
    "cut parquet": (VARIANTS["parquet"][:-5], "truncated"),
    "spreadsheet": (b"PK\x03\x04" + bytes(50), "spreadsheet"),
    "libsvm pair": ("1 1:2\n-1 2:1\n1 1:4\n1 1:x\n", "line 4: '1:x' is not an index:value"),
    "libsvm order": ("1 1:2\n-1 2:1 2:3\n", "line 2: '2:3' is out of order"),
    "libsvm width": ("1 1:2\n-1 2000000000:1\n", "past the limit of 20,000"),
    "endless line": (b"a" * (3 * limits.LINE_BYTES), "line 1: the line is longer"),
    "late long line": (
        LONG + "1,2,a," + "a" * limits.LINE_BYTES + "\n",
        "line 8002: the line is longer",
    ),
    "bomb": (gzip.compress(LONG.encode()) + gzip.compress(b"a" * 2**24) * 200, "line is longer"),
    "columns": ("1," * limits.COLUMNS + "1\n", "past the limit of 20,000"),
    "classes": (
        "a,t\n" + "".join(f"{n}.5,k{n // 2}\n" for n in range(10_002)),
        "more than 5,000 classes",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_training_is_refused(name, tmp_path):
    content, words = CASES[name]
    with pytest.raises(DataError, match=words):
        mr_elm.train(save(tmp_path / "data", content), tmp_path / "model", hidden=4)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("name", ["cut gzip", "cut bzip2", "open quote", "late line break"])
@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_some_faults_cannot_be_skipped(name, runner, tmp_path):
    mr_elm.train(save(tmp_path / "clean", CLEAN), tmp_path / "model", hidden=4)
    data = save(tmp_path / "data", CASES[name][0])
    with pytest.raises(DataError, match=CASES[name][1]):
        mr_elm.update(tmp_path / "model", insert=data, max_bad_rows=10**6, runner=runner)


def test_the_remedies_work(tmp_path):
    stray = save(tmp_path / "stray", CASES["stray quotes"][0])
    assert mr_elm.train(stray, tmp_path / "q", hidden=4, quotes=False).rows == 3
    late = save(tmp_path / "late", CASES["late line break"][0])
    assert mr_elm.train(late, tmp_path / "a", hidden=4, multiline=True).rows == 8001
    mr_elm.train(save(tmp_path / "plain", CLEAN + "1234,2,red,a\n"), tmp_path / "b", hidden=4)
    assert mr_elm.verify(
        save(tmp_path / "marked", CASES["ambiguous number"][0]), tmp_path / "b", decimal="."
    )


def test_a_wrong_column_is_named(tmp_path):
    mr_elm.train(save(tmp_path / "clean", CLEAN), tmp_path / "model", hidden=4)
    wrong = write(tmp_path / "wrong.csv", table(5), ["x", "why", "colour", "label"])
    with pytest.raises(DataError, match=r"wrong\.csv has no column 'y'"):
        mr_elm.update(tmp_path / "model", insert=wrong)
    with pytest.raises(DataError, match="3 columns and no header"):
        mr_elm.update(tmp_path / "model", insert=save(tmp_path / "bare", "1,2,a\n"))


@pytest.mark.parametrize(
    "size", [{"hidden": 20_001}, {"hidden": 5000, "members": 30}, {"members": 10**9}]
)
def test_too_large_a_network_is_refused_before_any_reading(size, tmp_path):
    with pytest.raises(MrElmError, match="past the limit"):
        mr_elm.train(tmp_path / "absent.csv", tmp_path / "model", **size)


def test_a_target_that_only_the_sample_takes_for_classes(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "WHOLE_BYTES", 0)
    rows = [[n % 97, n * (n % 4001 == 0)] for n in range(200_000)]
    with pytest.raises(DataError, match="--task regress"):
        mr_elm.train(write(tmp_path / "d.csv", rows, ["a", "claim"]), tmp_path / "model", hidden=4)


def test_a_libsvm_file_must_show_where_it_starts(tmp_path):
    data = save(tmp_path / "d.csv", "a,b,c,t\n0,2.5,0,1\n")
    mr_elm.train(data, tmp_path / "model", hidden=2, target="t")
    sparse = save(tmp_path / "sparse", "1 1:2.5\n")
    with pytest.raises(DataError, match="--first-index"):
        mr_elm.verify(sparse, tmp_path / "model")
    assert mr_elm.verify(sparse, tmp_path / "model", first_index=0)


def test_a_delta_keeps_to_the_models_decimal_comma(tmp_path):
    mr_elm.train(save(tmp_path / "d.csv", VARIANTS["decimal commas"]), tmp_path / "model", hidden=2)
    with pytest.raises(DataError, match="--decimal"):
        mr_elm.update(tmp_path / "model", insert=save(tmp_path / "n.csv", "2.500;3;red;a\n"))
