"""One value has one meaning, however it is spelled and in whatever format it comes."""

import shutil
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mr_elm
from mr_elm import ELMClassifier
from mr_elm.errors import DataError, UsageError
from mr_elm.tables.detect import sample
from tests.support import ROOT, command, read, write

RNG = np.random.default_rng(0)
X = RNG.normal(size=60).round(4)
TRUTH = (X > 0).tolist()


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def save(tmp_path):
    """Writes columns to a new CSV file."""

    def save(separator=",", **columns):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        return write(path, zip(*columns.values(), strict=True), list(columns), delimiter=separator)

    return save


def train(data, model, **options):
    return mr_elm.train(data, model, hidden=8, **options)


def spelled(false, true):
    return [true if truth else false for truth in TRUTH]


PRICES = RNG.integers(1000, 9999, 60).tolist()
LABELS = spelled("low", "high")


def grouped(mark, numbers=PRICES):
    return [f"{number:,}".replace(",", mark) for number in numbers]


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("separator", ";\t|")
def test_the_models_scale_settles_a_mark(mark, separator, save, model):
    train(save(price=PRICES, t=LABELS), model)
    assert mr_elm.verify(save(separator, price=grouped(mark), t=LABELS), model)
    train(save(price=[price / 1000 for price in PRICES], t=LABELS), model / "small")
    assert mr_elm.verify(save(separator, price=grouped(mark), t=LABELS), model / "small")


def test_the_scale_of_a_target_settles_it_too(save, model):
    train(save(x=range(60), t=PRICES), model)
    assert mr_elm.verify(save(";", x=range(60), t=grouped(".")), model)


@pytest.mark.parametrize("mark", ".,")
def test_a_mark_that_nothing_settles_is_refused(mark, save, model):
    data = save(";", price=grouped(mark), t=LABELS)
    with pytest.raises(DataError, match=r"line 2: column 'price'.*--decimal"):
        train(data, model)
    train(save(price=[0.5, *PRICES[1:]], t=LABELS), model)  # either reading would fit in here
    with pytest.raises(DataError, match=r"line 2: column 'price'.*--decimal"):
        mr_elm.update(model, insert=data)


def test_the_decimal_option_is_remembered(save, model):
    train(save(";", price=["0.5", *grouped(",")[1:]], t=LABELS), model, decimal=".")
    mr_elm.update(model, insert=save(";", price=["4,500"], t=["low"]))
    mr_elm.update(model, insert=save(";", price=["4.500"], t=["low"]))
    plain = save(price=[0.5, *PRICES[1:], 4500, 4.5], t=[*LABELS, "low", "low"])
    assert mr_elm.verify(plain, model)


def test_a_cell_with_both_marks_settles_the_file(save, model):
    german = train(save(";", price=["1.234,5", *grouped(".")[1:]], t=LABELS), model)
    assert german.digest == train(save(price=[1234.5, *PRICES[1:]], t=LABELS), model / "b").digest


def test_a_mark_may_be_proved_far_down_a_file(save, model):
    values = [*["7"] * 9000, "0.25", "3.125"]
    train(save("\t", x=values, t=["a", "b"] * 4501), model)
    assert mr_elm.verify(save(x=values, t=["a", "b"] * 4501), model)


PAIRS = [("f", "t"), ("FALSE", "TRUE"), ("F", "T"), (0, 1), ("0.0", "1.0")]


@pytest.mark.parametrize("pair", PAIRS)
def test_truths_make_one_model(pair, save, model, tmp_path):
    frame = pl.DataFrame({"x": X, "vip": TRUTH[::-1], "t": TRUTH})
    frame.write_parquet(tmp_path / "d.parquet")
    found = train(save(x=X, vip=spelled(*pair)[::-1], t=spelled(*pair)), model)
    assert found.digest == train(tmp_path / "d.parquet", model / "b").digest
    assert found.digest == ELMClassifier(8).fit(frame[:, :2], frame["t"]).digest_
    assert found.classes == [str(word).removesuffix(".0") for word in pair]


@pytest.mark.parametrize("first", [("no", "yes"), ("N", "Y"), ("f", "t"), (0, 1)])
def test_truths_may_change_their_spelling(first, save, model):
    train(save(x=X, vip=spelled(*first)[::-1], t=spelled(*first)), model)
    for pair in [*PAIRS, ("No", "Yes"), ("n", "y")]:
        assert mr_elm.verify(save(x=X, vip=spelled(*pair)[::-1], t=spelled(*pair)), model)
    loaded = ELMClassifier.load(model)
    loaded.forget(pd.DataFrame({"x": X, "vip": TRUTH[::-1]})[:5], TRUTH[:5])
    assert loaded.classes_.tolist() == list(first)


def test_several_labels_may_be_words(save, model):
    data = save(x=X, a=spelled("f", "t"), b=spelled("yes", "no"))
    assert train(data, model, target=["a", "b"]).info()["task"] == "multilabel"
    assert mr_elm.verify(save(x=X, a=spelled(0, 1), b=spelled(1, 0)), model)


def test_letters_are_no_truths(save, model):
    found = train(save(x=X, sex=spelled("F", "M"), t=list("FNTYA") * 12), model)
    assert found.classes == list("AFNTY")
    assert found.spec.encoding.categories[0].values == ("f", "m")
    with pytest.raises(DataError, match="'T' is not a number"):
        mr_elm.update(model, insert=save(x=["T"], sex=["F"], t=["A"]))


@pytest.mark.parametrize(
    "respell",
    [
        str.upper,
        lambda text: f"{text}.\0",
        lambda text: f" {text.replace(' ', '  ')}\u200b",
        lambda text: text.replace(" ", "\xa0").replace("'", "’"),
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: text.replace("S", "Ｓ"),
    ],
)
def test_spelling_makes_no_new_category(respell, save, model):
    cities = ["São Paulo", "Gießen", "L'Aquila"] * 20
    found = train(save(x=X, city=cities, t=LABELS), model)
    others = [respell(city) if i % 2 else city for i, city in enumerate(cities)]
    assert train(save(x=X, city=others, t=LABELS), model / "b").digest == found.digest
    frames = [pd.DataFrame({"x": X, "city": column}) for column in (cities, others)]
    assert (found.predict_proba(frames[0]) == found.predict_proba(frames[1])).all()


def test_case_can_be_kept(save, model):
    found = train(save(x=X, code=["a", "A"] * 30, t=LABELS), model, case="keep")
    assert found.spec.encoding.categories[0].values == ("A", "a")
    with pytest.raises(UsageError, match="--case keep"):
        mr_elm.update(model, insert=save(x=[1], code=["a"], t=["low"]), case="fold")


@pytest.mark.parametrize(
    ("labels", "folded", "kept"),
    [
        (["Yes", "YES", "Yes", "no"], ["no", "Yes"], ["YES", "Yes", "no"]),
        (["Cat", "Cat", "CAT", "Dog"], ["Cat", "Dog"], ["CAT", "Cat", "Dog"]),
        (["Cat", "Cat", "Cat.", "Dog"], ["Cat", "Dog"], ["Cat", "Cat.", "Dog"]),
        (["3.1", "3.10", "3.9", "3.9"], ["3.1", "3.9"], ["3.1", "3.10", "3.9"]),
    ],
)
def test_labels_that_clash_wait_for_the_user(labels, folded, kept, save, model):
    data = save(x=X, t=labels * 15)
    with pytest.raises(DataError, match=r"--case fold.*--case keep"):
        train(data, model, task="classify")
    assert train(data, model / "a", task="classify", case="fold").classes == folded
    assert train(data, model / "b", task="classify", case="keep").classes == kept
    with pytest.raises(DataError, match="--case"):
        ELMClassifier(4).fit(X[:, None], labels * 15)
    assert ELMClassifier(4, case="keep").fit(X[:, None], labels * 15).classes_.tolist() == kept
    assert len(ELMClassifier(4, case="fold").fit(X[:, None], labels * 15).classes_) == 2
    assert ELMClassifier.load(model / "b").classes_.tolist() == kept


def test_a_clash_outside_the_sample_is_refused(save, model, monkeypatch):
    monkeypatch.setattr(sample, "WHOLE_BYTES", 0)
    monkeypatch.setattr(sample, "PLACES", 2)
    with pytest.raises(DataError, match="'CAT' and 'cat'"):
        train(save(x=np.tile(X, 50), t=[*["dog", "cat"] * 1499, "CAT", "dog"]), model)


@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_a_later_label_in_another_case(runner, save, model):
    clean, shouted = save(x=X, t=LABELS), save(x=X, t=spelled("LOW", "HIGH"))
    train(clean, model)
    assert mr_elm.evaluate(shouted, model)["accuracy"] == mr_elm.evaluate(clean, model)["accuracy"]
    with pytest.raises(DataError, match=r"'high' and 'HIGH'.*--case fold"):
        mr_elm.update(model, insert=shouted, runner=runner)
    assert mr_elm.update(model, insert=shouted, case="fold", runner=runner).classes == [
        "high",
        "low",
    ]
    late = save(x=[1], t=["Low"])
    assert len(mr_elm.update(model, insert=late, case="keep", runner=runner).classes) == 3


def test_labels_that_the_model_never_saw_are_named(save, model, caplog):
    train(save(x=X, t=LABELS), model)
    result = mr_elm.evaluate(save(x=X, t=spelled("low", "top")), model)
    assert result["unknown_labels"] == {"top": sum(TRUTH)}
    assert "never seen the labels 'top'" in caplog.text


def test_versions_as_categories(save, model):
    data = save(python=["3.1", "3.10", "3.9"] * 20, t=LABELS)
    with pytest.raises(DataError, match=r"'python' has both '3\.1' and '3\.10'"):
        train(data, model, categorical="python")
    found = train(data, model, categorical="python", case="keep")
    assert found.spec.encoding.categories[0].values == ("3.1", "3.10", "3.9")


@pytest.mark.parametrize("later", [["2.5"], ["many"], range(6, 40)])
def test_a_guessed_task_that_proves_wrong_is_refused(later, save, model):
    data, more = save(x=X, t=list(range(6)) * 10), save(x=X[: len(later)], t=later)
    train(data, model)
    with pytest.raises(DataError, match="--task regress"):
        mr_elm.update(model, insert=more)
    assert len(mr_elm.update(model, insert=save(x=[1], t=[7])).classes) == 7
    train(data, model / "told", task="classify")
    assert len(mr_elm.update(model / "told", insert=more).classes) == 6 + len(later)


def test_refresh_guesses_again_and_keeps_what_it_was_told(save, model):
    train(save(x=X, code=["a", "A"] * 30, t=list(range(6)) * 10), model, case="keep", null="gap")
    found = mr_elm.refresh(data=save(x=["gap", *X[1:]], code=["a", "A"] * 30, t=X), model=model)
    assert found.info()["task"] == "regress"
    assert found.spec.encoding.categories[0].values == ("A", "a")


def test_bytes_that_are_no_text_spoil_only_their_row(save, model, tmp_path):
    cities = [b"north", b"south"] * 30
    frame = pl.DataFrame({"x": X, "city": [*cities[:-1], b"K\xf6ln"], "t": LABELS})
    frame.write_parquet(data := tmp_path / "d.parquet")
    with pytest.raises(DataError, match=r"row 60: column 'city'.*not UTF-8"):
        train(data, model)
    train(data, model, max_bad_rows=1)
    clean = save(x=X[:-1], city=[city.decode() for city in cities[:-1]], t=LABELS[:-1])
    assert mr_elm.verify(clean, model)
    mr_elm.predict(data, model, tmp_path / "out.csv", keep="city", max_bad_rows=1)
    assert read(tmp_path / "out.csv")[0]["city"] == "north"


@pytest.mark.parametrize("null", ["<null>", "-999"])
def test_a_null_of_the_users_own(null, save, model, tmp_path):
    def columns(gap):
        return {
            "x": [gap, *X[1:]],
            "city": [*["a", "b"] * 29, gap, gap],
            "day": [gap, *["2024-03-04"] * 59],
            "t": LABELS,
        }

    data = save(**columns(null))
    command("train", data, "--model", model, "--hidden", 8, "--null", null, "--null", "other")
    assert mr_elm.load(model).digest == train(save(**columns("")), model / "empty").digest
    assert mr_elm.verify(data, model, runner="inline")  # the model remembers it
    assert mr_elm.verify(data, model / "empty", null=null, runner="inline")
    pd.read_csv(data).to_parquet(tmp_path / "d.parquet")
    assert mr_elm.verify(tmp_path / "d.parquet", model)


@pytest.mark.parametrize("null", ["NULL", "nan", "<NA>"])
def test_a_printed_null_is_no_category_and_no_class(null, save, model):
    train(save(x=X, city=["a", ""] * 30, t=LABELS), model)
    assert mr_elm.verify(save(x=X, city=["a", null] * 30, t=LABELS), model)
    with pytest.raises(DataError, match="missing label"):
        mr_elm.update(model, insert=save(x=[1], city=["a"], t=[null]))


def test_a_format_1_model_reads_as_it_did(tmp_path, model):
    folder = ROOT / "tests" / "store" / "format-1"
    shutil.copytree(folder / "classes", model)
    found = mr_elm.load(model)
    [category], [target] = found.spec.schema.categories, found.spec.schema.targets
    row = next(row for row in read(folder / "rows.csv") if row[category].islower())

    def file(name, **changes):
        return write(tmp_path / name, [(row | changes).values()], list(row))

    odd = file("odd.csv", **{category: row[category].upper(), target: "NULL"})
    assert "NULL" in mr_elm.update(model, insert=odd).classes
    with pytest.raises(ValueError, match="does not hold"):
        mr_elm.update(model, expire=file("folded.csv", **{target: "NULL"}))
    assert mr_elm.update(model, expire=odd).digest == found.digest
