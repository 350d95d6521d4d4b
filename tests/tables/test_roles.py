"""Row indexes and identifiers are told from features, whatever the order of the files."""

import numpy as np
import pandas as pd
import pytest

import mr_elm
from mr_elm import ELMClassifier
from mr_elm.errors import DataError

RNG = np.random.default_rng(0)
# The table was sorted by its label before it was split, so its index gives the label away.
WHOLE = pd.DataFrame({"a": RNG.normal(size=600).round(3), "t": ["no"] * 300 + ["yes"] * 300})
PART = WHOLE.sample(frac=0.7, random_state=0)
EXPORTS = {
    "pandas": lambda path: PART.to_csv(path),
    "repeated labels": lambda path: PART.set_axis(PART.index // 100).to_csv(path),
    "two levels": lambda path: PART.set_axis([PART.index // 100, PART.index]).to_csv(path),
    "saved twice": lambda path: PART.reset_index(names="Unnamed: 0").to_csv(path),
    "reset": lambda path: PART.reset_index().to_csv(path, index=False),
    "parquet": lambda path: PART.to_parquet(path),
    "write.csv": lambda path: PART.rename(index=str).to_csv(path, quoting=2),
    "write.table": lambda path: PART.rename(index=str).to_csv(
        path, sep=" ", quoting=2, index_label=False
    ),
    "read.csv": lambda path: PART.to_csv(path, index_label="X"),
    "readr": lambda path: PART.to_csv(path, index_label="...1"),
    "spark": lambda path: PART.to_csv(path, index_label="_c0"),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_a_row_index_is_not_learned(export, tmp_path):
    EXPORTS[export](tmp_path / "d")
    info = mr_elm.train(tmp_path / "d", tmp_path / "model", hidden=8).info()
    assert (info["numbers"], info["categories"], info["target"]) == (["a"], [], ["t"])
    PART.to_csv(tmp_path / "bare", index=False)
    assert mr_elm.verify(tmp_path / "bare", tmp_path / "model")


def test_a_frame_loses_its_saved_index_too():
    X = PART.reset_index(names="Unnamed: 0").drop(columns="t")
    bare = ELMClassifier(8).fit(X[["a"]], PART["t"])
    assert ELMClassifier(8).fit(X, PART["t"]).digest_ == bare.digest_


def test_an_index_can_be_kept(tmp_path):
    PART.to_csv(tmp_path / "d")
    info = mr_elm.train(tmp_path / "d", tmp_path / "model", hidden=8, numeric=1).info()
    assert info["numbers"] == ["c1", "a"]


def test_only_names_of_keys_make_identifiers(tmp_path):
    amounts = ["amount_paid", "PAID", "bid", "fluid", "price_index", "reynolds_number", "turnkey"]
    keys = ["userid", "OrderID", "invoice_no", "account number", "key"]
    columns = {name: RNG.permutation(10**6)[:600] for name in amounts + keys}
    pd.DataFrame(columns).assign(t=WHOLE["t"]).to_csv(tmp_path / "d", index=False)
    info = mr_elm.train(tmp_path / "d", tmp_path / "model", hidden=8).info()
    assert (info["numbers"], list(info["left_out"])) == (amounts, keys)


def test_thousands_of_categories_are_no_identifiers(tmp_path):
    shops, orders = RNG.integers(10_000, size=8000), np.arange(8000) // 2 * 7
    columns = {"shop": shops, "shop_id": shops, "order": orders}
    frame = pd.DataFrame(columns).astype({"shop": str, "order": str}).assign(t=shops % 2)
    frame[["shop", "order"]] = "k" + frame[["shop", "order"]]
    frame.to_csv(tmp_path / "d", index=False)
    info = mr_elm.train(tmp_path / "d", tmp_path / "model", hidden=8).info()
    assert (info["categories"], list(info["left_out"])) == (["shop", "shop_id"], ["order"])


def test_measurements_among_notes_are_no_identifiers(tmp_path):
    notes = [f"<0.{n % 5}" if n % 4 == 0 else n / 7 for n in range(600)]
    WHOLE.assign(a=notes).to_csv(tmp_path / "d", index=False)
    with pytest.raises(DataError, match=r"line 2: column 'a': '<0\.0' is not a number"):
        mr_elm.train(tmp_path / "d", tmp_path / "model", hidden=8)


@pytest.mark.parametrize("place", [0, 2])
def test_file_order_decides_nothing_about_a_missing_column(place, tmp_path):
    old, new = PART[:200], PART[200:].copy()
    new.insert(place, "b", 0.5)
    digests = set()
    for folder, parts in {"one": (old, new), "other": (new, old)}.items():
        (data := tmp_path / folder).mkdir()
        for number, part in enumerate(parts):
            part.to_parquet(data / f"{number}.parquet", index=False)
        with pytest.raises(DataError, match=r"has no column 'b'.*--ignore") as refusal:
            mr_elm.train(data, tmp_path / "model", hidden=8)
        assert "header" not in str(refusal.value)
        model = mr_elm.train(data, tmp_path / f"{folder}-model", hidden=8, ignore="b", target="t")
        digests.add((model.rows, model.digest))
    assert [rows for rows, _ in digests] == [len(PART)]


def test_file_order_does_not_choose_the_target(tmp_path):
    PART[:200].to_csv(tmp_path / "a.csv", index=False)
    PART[200:][["t", "a"]].to_csv(tmp_path / "b.csv", index=False)
    for names in ("ab", "ba"):
        with pytest.raises(DataError, match="--target"):
            mr_elm.train([tmp_path / f"{name}.csv" for name in names], tmp_path / "model")
