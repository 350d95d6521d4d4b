"""Raw text means in the graph what it means in `predict`, or else its row has no prediction."""

import random
import unicodedata
from datetime import datetime, timedelta
from hashlib import blake2b

import numpy as np
import onnxruntime
import polars as pl
import pytest

import mr_elm
from mr_elm.serving import hashing, times
from mr_elm.serving.graph import Graph
from mr_elm.tables.read import times as reference
from tests.serving.helpers import assert_agrees, run, session, trained, with_far_out_numbers
from tests.support import ROOT

VALUES = [
    "Red",
    "New York",
    "Zürich",
    "STRASSE",
    "東京",
    "हिन्दी",
    "12",
    "3.10",
    "",
    "NA",
    "x" * 200,
]
# The graph must read all of these.
USUAL = [
    *VALUES,
    *("red", " red", "rEd\t", "RED.", "new  york", "New\xa0yORK ", "\ufeffRed", "Re\u200bd"),
    *(
        "ZÜRICH",
        "züRICH",
        unicodedata.normalize("NFD", "Zürich"),
        "Straße",
        "Ｒｅｄ",
        " 東京",
        "X" * 200,
    ),
    *("12.0", "+12", "12.00", "012", "3.1", "3.100", "120", "-7.50", "0.0"),
    *("?", "NULL", " null ", "NaN", "NAN", "\\N", "#N/A", " ", ".", "na", "None", "-999", "-999.0"),
    *("true", "TRUE", " tRuE", "t", "Yes", "NO.", "1", "0.0", "maybe"),
    *("never seen", "Never  SEEN", "Ελλάς", "Москва", "rock’n’roll – live", "y" * 128),
]
UNREAD = ["y" * 129, "é" * 65, "大阪", "🙂", "blue\u0301", "1e3", ".5"]
PIECES = [
    *(
        *USUAL,
        *UNREAD,
        *"..00 +-1Ee\r\n\t\0…²–İǅﬁ´ΣK\u2003",
        "\r\n",
        "2E1",
        "2.50",
        "-0",
        "３.１０",
    ),
    *("Not known", "not known", "Not  known", "Not\xa0known"),
]


def alone(write, **inputs):
    """The result of a small graph."""
    graph = Graph(list(inputs))
    result = write(*(graph.input(name, x.dtype, x.shape[1]) for name, x in inputs.items()))
    graph.output("result", result)
    return onnxruntime.InferenceSession(graph.file({})).run(None, inputs)[0]


def test_the_hash_is_blake2b():
    texts = [random.Random(size).randbytes(size) for size in range(129)]
    data = np.array([list(text.ljust(128, b"\0")) for text in texts])
    found = alone(hashing.text_hash, data=data, lengths=np.arange(129)[:, None])
    digests = [blake2b(text, digest_size=8).digest() for text in texts]
    assert found.tolist() == [int.from_bytes(digest, "little") for digest in digests]


@pytest.fixture(
    scope="module",
    params=[{}, {"case": "keep"}, {"null": ["NA", "-999", "Not known", "2.5"]}, "format 1"],
    ids=str,
)
def served(request, tmp_path_factory):
    """A model, its graph, and a function that puts texts into each category column in turn."""
    folder, rng = tmp_path_factory.mktemp("text"), np.random.default_rng(0)
    if request.param == "format 1":
        old = ROOT / "tests" / "store" / "format-1"
        model, frame = mr_elm.load(old / "numbers"), pl.read_csv(old / "rows.csv")
    else:
        columns = {
            "word": rng.choice(VALUES, 300),
            "flag": rng.choice(["yes", "no", "unsure"], 300),
        }
        frame = pl.DataFrame(columns | {"x": rng.normal(size=300), "y": rng.normal(size=300)})
        kinds = {"categorical": list(columns), "hidden": 30, "precision": "wide"}
        model = trained(frame, folder, **kinds, **request.param)
        assert "flag" in model.spec.schema.flags or request.param == {"case": "keep"}

    def rows(texts):
        some = frame.sample(len(texts), with_replacement=True, seed=0)
        names = model.spec.schema.categories
        return pl.concat([some.with_columns(pl.Series(name, texts)) for name in names])

    return model, session(model, folder), rows


def test_usual_spellings_and_new_values_are_read(served):
    model, graph, rows = served
    unusual = {
        "東京",
        " 東京",
        "हिन्दी",
        "x" * 200,
        "X" * 200,
        unicodedata.normalize("NFD", "Zürich"),
    }
    frame = rows([text for text in USUAL if text not in unusual])
    assert_agrees(graph, model, frame)
    if model.spec.format == 2:  # these are read only in the column that names them
        some = sorted(unusual - ({"X" * 200} if model.spec.schema.case == "keep" else set()))
        assert_agrees(graph, model, rows(some).head(len(some)))


def test_a_text_that_cannot_be_read_spoils_only_its_own_row(served):
    _, graph, rows = served
    frame = rows([*UNREAD, "red"])
    [found] = run(graph, frame)
    empty = np.isnan(found.reshape(len(frame), -1)).all(axis=1)
    assert empty.tolist() == ([True] * len(UNREAD) + [False]) * (len(frame) // (len(UNREAD) + 1))


def test_no_text_gives_another_prediction(served):
    model, graph, rows = served
    rng = random.Random(0)
    frame = rows(["".join(rng.choices(PIECES, k=rng.randint(1, 3))) for _ in range(1500)])
    [found] = run(graph, frame)
    read = ~np.isnan(found.reshape(len(frame), -1)).any(axis=1)
    assert read.mean() > 0.5
    assert_agrees(graph, model, frame.filter(read))


@pytest.mark.parametrize("case", ["fold", "keep"])
def test_every_character_of_a_large_alphabet(case, tmp_path):
    ideographs = [chr(0x4E00 + 3 * n) for n in range(4000)]
    names = ["".join(ideographs[start : start + 40]) for start in range(0, 4000, 40)]
    frame = pl.DataFrame({"word": names * 2, "y": np.random.default_rng(0).normal(size=200)})
    model = trained(frame, tmp_path, categorical="word", case=case, hidden=30, precision="wide")
    graph = session(model, tmp_path)
    letters = [*map(chr, range(0x2200)), *"Ｒｅｄ３", *ideographs[::10]]
    rows = pl.DataFrame({"word": [f"{letter}A{letter}" for letter in letters]})
    read = ~np.isnan(run(graph, rows)[0])
    assert read[ord(" ") : 0x250].all()
    assert read[0x2200:].all()
    assert_agrees(graph, model, rows.filter(read))


def test_a_category_with_a_decimal_comma_is_not_guessed(tmp_path):
    (tmp_path / "t.csv").write_text("size;y\n" + "1,5;0,25\n2,5;7,5\n" * 20)
    options = {"categorical": "size", "task": "regress", "hidden": 10}
    model = mr_elm.train(tmp_path / "t.csv", tmp_path / "model", **options)
    [found] = run(session(model, tmp_path), pl.DataFrame({"size": ["1,5", "1.5", "2.5"]}))
    np.testing.assert_allclose(found, [np.nan, 0.25, 7.5], atol=0.01)


DAYS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d-%b-%y",
    "%B %d, %Y",
    "%m/%d/%y",
    "%Y%m%d",
]
CLOCKS = ["", " %H:%M", "T%H:%M:%S", " %H:%M:%S.%f", " %I:%M %p"]
ZONES = ["", "Z", " UTC", "+01:00", "-0930", "+14"]
DURATIONS = [
    *("14:30", "26:03:00", "0:00:01.5", "00:00:00.000001", "-1:02:03", "2:30 PM", "12:05am"),
    *("1 day, 2:03:00", "-1 day, 23:00:00", "3 days 00:00:07.250000000", "-2 days +01:00:00"),
    *("90 mins", "2 hours 5 minutes", "1.5 secs", "12345 days", "P1DT2H3M", "PT0.25S"),
]
MISSING = ["", " ", "NA", "NaT", "null", "\\N", "0000-00-00", "unknown"]


def dates(count):
    rng, texts = random.Random(0), []
    for _ in range(count):
        moment = datetime(1900, 1, 1) + timedelta(seconds=rng.uniform(0, 200 * 365 * 86400))
        clock = rng.choice(CLOCKS)
        texts.append(moment.strftime(rng.choice(DAYS) + clock + (clock and rng.choice(ZONES))))
    return texts


def damaged(texts, count):
    rng, results = random.Random(0), []
    for text in rng.choices(texts, k=count):
        cut = rng.randrange(len(text))
        results.append(
            text[:cut] + rng.choice(["", *"01239 -:.T"]) + text[cut + rng.randint(0, 2) :]
        )
    return results


@pytest.mark.parametrize("kind", ["dates", "durations"])
def test_times_are_read_alike_or_not_at_all(kind):
    good = [*dates(1000), "2024-02-29", "9999-12-31 23:59:60"] if kind == "dates" else DURATIONS
    texts = [*good, *MISSING, *damaged(good, 3000), "2023-02-29", "soon"]

    def write(text):
        if kind == "dates":
            seconds, unread = times.instants(text, "mdy", ["unknown"])
        else:
            seconds, unread = times.durations(text, ["unknown"])
        return seconds.replace(unread, np.inf)

    found = alone(write, text=np.array(texts, object)[:, None])
    column = pl.Series(texts).replace("unknown", None)
    expected, wrong = (
        reference.instants(column, "mdy") if kind == "dates" else reference.durations(column)
    )
    expected[wrong] = np.inf
    read = ~np.isinf(found)
    assert read[: len(good) + len(MISSING)].all()
    differing = read & (found != expected) & ~(np.isnan(found) & np.isnan(expected))
    assert np.array(texts)[differing].tolist() == []


@pytest.mark.parametrize("part", ["weekday", "time", "day", "month", "trend"])
def test_a_dates_features(part):
    seconds = np.r_[np.arange(-3e9, 14e9, 86_399), np.nan, -6e10, 2.5e11]
    found = alone(lambda s: times.feature(part, s, [1e9, 1.7e9]), seconds=seconds[:, None])
    np.testing.assert_array_equal(found, reference.feature(part, seconds, [1e9, 1.7e9]))


def test_a_table_of_dates_durations_vectors_and_truths(tmp_path):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "placed": pl.Series(rng.integers(16e14, 17e14, 300)).cast(pl.Datetime("us", "CET")),
            "due": [*dates(292), *MISSING],
            "wait": rng.choice([*DURATIONS[:3], "1 day, 2:03:00", ""], 300),
            "place": rng.normal(size=(300, 3)),
            "member": rng.random(300) < 0.5,
            "amount": rng.choice([1.5, 2.5, 4, -999], 300),
            "label": rng.choice(["a", "b"], 300),
        }
    )
    model = trained(frame, tmp_path, hidden=40, null=["unknown", "-999"], date_order="mdy")
    assert len(model.spec.schema.numbers) == 5 + 5 + 1 + 3 + 2
    graph = session(model, tmp_path)
    assert_agrees(graph, model, with_far_out_numbers(frame))
    classes, p = run(graph, frame.head(2).with_columns(due=pl.Series(["2023-02-29", "2024-02-29"])))
    assert (classes == "").tolist() == np.isnan(p).all(axis=1).tolist() == [True, False]
