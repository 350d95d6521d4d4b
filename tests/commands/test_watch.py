"""Updates score their new rows, refuse broken columns, and let ordinary change through."""

import subprocess
import sys
import warnings
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import mr_elm
from mr_elm.elm.watch import drift, profiles
from mr_elm.elm.watch.reference import Reference
from mr_elm.errors import DriftError
from mr_elm.tables.frames import Features
from tests.support import command, command_json, shared

AMOUNT = pl.col("amount")


def orders(count, seed=0, month=1):
    rng = np.random.default_rng(seed)
    amount, age = rng.lognormal(3.5, 1, count).round(2), rng.integers(18, 80, count)
    shop = rng.choice(["north", "south", "east"], count)
    spend = 20 + amount / 10 + age / 4 + 5 * (shop == "east") + rng.normal(size=count)
    columns = {"amount": amount, "age": age, "shop": shop, "month": np.full(count, month)}
    return pl.DataFrame(columns | {"spend": spend.round(2)})


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="new.csv"):
        frame.write_csv(tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def model(tmp_path, saved):
    mr_elm.train(saved(orders(3000), "first.csv"), tmp_path / "model", hidden=30)
    return tmp_path / "model"


@pytest.mark.parametrize("runner", ["embedded", "inline"])
@pytest.mark.parametrize("target", ["spend", "shop"])
def test_incoming_is_what_evaluate_gave_before(runner, target, tmp_path, saved):
    first, new, model = orders(3000), saved(orders(400, 1)), tmp_path / "model"
    mr_elm.train(saved(first, "first.csv"), model, hidden=30, target=target)
    before, old = mr_elm.evaluate(new, model), saved(first[:300], "old.csv")
    result = command_json(
        "update", "--model", model, "--insert", new, "--expire", old, "-r", runner
    )
    incoming = dict(result["incoming"])
    assert incoming.pop("baseline") == pytest.approx(before["baseline"])
    assert incoming.keys() > before["baseline"].keys()
    assert incoming == pytest.approx({key: before[key] for key in incoming})
    assert (result["warnings"], result["stale"]) == ([], False)
    assert max(result["drift"].values()) < 0.2
    mr_elm.update(model, expire=new)
    assert [v["incoming"] for v in mr_elm.history(model)] == [None, result["incoming"], None]
    assert "incoming" in command("history", "--model", model).stdout
    mr_elm.evaluate(new, model, report=tmp_path / "r.html")
    assert "Quality and drift" in (tmp_path / "r.html").read_text()
    mr_elm.prune(model)
    assert not any(version["incoming"] for version in mr_elm.history(model))


BREAKAGES = {
    "cents": AMOUNT * 100,
    "tenfold": pl.col("age") * 10,
    "thousands": AMOUNT / 1000,
    "one file of five": AMOUNT * pl.when(pl.int_range(pl.len()) < 80).then(1000).otherwise(1),
    "empty number": pl.lit(None).alias("amount"),
    "empty category": pl.lit(None).alias("shop"),
    "zero": AMOUNT * 0,
    "sign": -AMOUNT,
    "code": pl.lit(-999).alias("age"),
    "target": pl.col("spend") * 60,
}


@pytest.mark.parametrize("change", BREAKAGES.values(), ids=BREAKAGES)
def test_breakage_is_refused_by_update_and_told_by_predict(change, model, saved, caplog):
    column, rows = change.meta.output_name(), orders(400, 1).with_columns(change)
    with pytest.raises(DriftError, match=f"(?s)column '{column}' .*refresh.*--accept-drift") as e:
        mr_elm.update(model, insert=saved(rows))
    assert (str(e.value).count("column '"), mr_elm.load(model).version) == (1, 1)
    if column != "spend":
        mr_elm.predict(saved(rows), model, model.parent / "out.csv")
        assert f"column '{column}'" in caplog.text
        with pytest.warns(UserWarning, match=f"column '{column}'"):
            mr_elm.load(model).predict(rows)


ORDINARY = {
    "new month": pl.lit(12).alias("month"),
    "new category": pl.lit("west").alias("shop"),
    "inflation": AMOUNT * 1.2,
    "some gaps": pl.when(pl.col("age") < 65).then(AMOUNT),
    "one outlier": pl.when(pl.int_range(pl.len()) > 0).then(AMOUNT).otherwise(1e9),
}


@pytest.mark.parametrize("change", ORDINARY.values(), ids=ORDINARY)
@pytest.mark.parametrize("rows", [1, 6, 400])
def test_ordinary_change_passes(change, rows, model, saved, caplog):
    assert mr_elm.update(model, insert=saved(orders(rows, 1).with_columns(change))).changed
    assert "column '" not in caplog.text


def test_calendars_counters_and_seasons_pass(tmp_path, saved):
    def days(first, last):
        day = np.repeat(np.arange(first, last), 25)
        rng, warmth = np.random.default_rng(first), -np.cos(day * 2 * np.pi / 365)
        when = pl.Series(day).cast(pl.Date).dt
        return pl.DataFrame(
            {
                "day": when.day(),
                "month": when.month(),
                "day_of_year": when.ordinal_day(),
                "counter": 25.0 * (first - 200) + np.arange(len(day)),
                "celsius": (8 + 12 * warmth + rng.normal(size=len(day))).round(1),
                "rain": np.repeat(rng.exponential(3, last - first) * (day[::25] % 3 == 0), 25),
                "y": rng.normal(size=len(day)),
            }
        )

    model = tmp_path / "model"
    mr_elm.train(saved(days(200, 230)), model, hidden=4, numeric="counter", ridge=1)
    for day in [*range(230, 360, 5), *range(360, 400)]:
        assert mr_elm.update(model, insert=saved(days(day, day + (5 if day < 360 else 1)))).changed


def test_a_job_that_ran_by_itself_is_checked_when_it_is_merged(model, saved, tmp_path):
    new, output = saved(orders(100, 1).with_columns(AMOUNT * 100)), tmp_path / "output"
    job = [sys.executable, "-m", "mr_elm.jobs.mr_delta", "-q", "--model", model, "--insert", new]
    subprocess.run([*job, "--output-dir", output], check=True)
    with pytest.raises(DriftError, match="'amount'"):
        mr_elm.merge(output, model)
    result = command_json("merge", output, "--model", model, "--accept-drift")
    assert result["incoming"]["rows"] == 100


def test_slightly_other_units_are_learned_with_a_warning(model, saved, caplog):
    assert mr_elm.update(model, insert=saved(orders(2000, 1).with_columns(AMOUNT * 2.2))).changed
    assert "column 'amount' has kept its shape" in caplog.text


def test_accepted_breakage_may_go_on_but_no_other(model, saved):
    def update(seed, change, *more, code=0):
        new = saved(orders(100, seed).with_columns(change))
        return command_json("update", "--model", model, "--insert", new, *more, code=code)

    assert update(1, AMOUNT * 100, code=1)["error"]["kind"] == "drift"
    assert "'amount'" in update(1, AMOUNT * 100, "--accept-drift")["warnings"][0]
    assert update(2, AMOUNT * 100)["changed"]
    assert "'age'" in update(3, pl.col("age") * 100, code=1)["error"]["message"]
    assert update(4, AMOUNT)["changed"]
    assert not update(1, AMOUNT * 100)["changed"]  # a retry is still a retry
    assert update(5, AMOUNT * 100, code=1)["error"]["kind"] == "drift"


def test_unusual_rows_may_be_corrected(tmp_path, saved, caplog):
    rows = orders(3000).with_columns(pl.when(pl.col("age") > 20).then(AMOUNT))
    mr_elm.train(saved(rows), tmp_path / "model", hidden=10)
    unusual = rows.filter(AMOUNT.is_null()).with_columns(new_spend=pl.col("spend") + 1)
    assert mr_elm.update(tmp_path / "model", correct=saved(unusual)).changed
    assert caplog.text == ""
    broken = rows.drop_nulls()[:100].with_columns(new_amount=AMOUNT * 100)
    assert mr_elm.update(tmp_path / "model", correct=saved(broken)).changed
    assert "column 'amount' is much larger" in caplog.text


def test_a_sync_sees_the_new_rows_among_those_that_are_rewritten(tmp_path):
    table, model, rows = tmp_path / "table", tmp_path / "model", orders(3000)
    rows.write_delta(table)
    mr_elm.train(table, model, hidden=10)
    new = orders(200, 1)
    new.write_delta(table, mode="append")
    assert mr_elm.sync(model).manifest.incoming["rows"] == 200
    broken = orders(100, 2).with_columns(AMOUNT / 100)
    pl.concat([rows, new, broken]).write_delta(table, mode="overwrite")
    with pytest.raises(DriftError, match="'amount' is much smaller"):
        mr_elm.sync(model)
    synced = mr_elm.sync(model, accept_drift=True)
    assert (synced.rows, synced.manifest.incoming) == (3300, None)


def test_a_folder_that_is_summed_again_is_checked_until_a_refresh(tmp_path, saved):
    (tmp_path / "table").mkdir()
    mr_elm.train(saved(orders(900), "table/a.csv").parent, tmp_path / "model", hidden=10)
    saved(orders(900).with_columns(AMOUNT * 100), "table/a.csv")
    with pytest.raises(DriftError, match="'amount' is much larger"):
        mr_elm.sync(tmp_path / "model")
    mr_elm.refresh(tmp_path / "model")
    saved(orders(100, 1).with_columns(AMOUNT * 100), "table/b.csv")
    assert mr_elm.sync(tmp_path / "model").rows == 1000


def test_a_model_of_format_1_is_checked_by_its_spec(model):
    stored = mr_elm.load(model)
    reference = Reference(stored.spec, profiles.held({}), stored.solution)

    def faults(rows):
        typed = Features(rows).rows(stored.spec.schema, slice(None))
        typed = replace(typed, targets=rows["spend"].to_numpy()[None])
        return [f[:2] for f in drift.faults(reference, profiles.profile(stored.spec, typed))]

    assert faults(orders(400, 1)) == []
    broken = orders(400, 1).with_columns(AMOUNT * 100, pl.col("age") / 100, shop=None)
    assert sorted(faults(broken)) == [("age", "smaller"), ("amount", "larger"), ("shop", "empty")]
    assert faults(orders(400, 1).with_columns(pl.col("spend") * 100)) == [("spend", "larger")]


def test_text_in_a_column_that_was_empty_is_refused_with_the_remedy(tmp_path, saved):
    mr_elm.train(saved(orders(300).insert_column(0, pl.lit(None).alias("note"))), tmp_path / "m")
    with pytest.raises(mr_elm.MrElmError, match=r"'note'.*refresh"):
        mr_elm.update(tmp_path / "m", insert=saved(orders(50, 1).with_columns(note="shop")))


def test_the_profile_adds_and_subtracts_exactly(model, saved):
    first = mr_elm.load(model).sums().side["profile"]
    new = saved(orders(500, 1).with_columns(AMOUNT * 100, shop=pl.lit("secret")))
    assert (
        mr_elm.update(model, insert=new, accept_drift=True).sums().side["profile"] > first
    ).any()
    assert (mr_elm.update(model, expire=new).sums().side["profile"] == first).all()


@pytest.mark.parametrize("before", [0.0, None])
@pytest.mark.parametrize("scale", [1e-6, 0.1, 1e3, 1e6])
def test_a_late_column_is_learned_or_refused(before, scale, tmp_path, saved):
    def rows(seed, late):
        a, b = np.random.default_rng(seed).normal(size=(2, 900))
        return pl.DataFrame({"a": a, "late": b * scale if late else before, "y": a + 2 * b * late})

    mr_elm.train(saved(rows(0, False)), tmp_path / "model", hidden=100)
    if scale in (1e-6, 1e6):
        with pytest.raises(DriftError, match=r"'late'.*only refresh"):
            mr_elm.update(tmp_path / "model", insert=saved(rows(1, True)))
    else:
        mr_elm.update(tmp_path / "model", insert=saved(rows(1, True)))
        assert mr_elm.evaluate(saved(rows(2, True)), tmp_path / "model")["r2"] > 0.95


def test_rows_that_alternate_are_not_taken_for_broken(tmp_path, saved):
    x = np.random.default_rng(0).normal(size=2000)
    data = saved(pl.DataFrame({"x": x, "return trip": [None, "yes"] * 1000, "y": 2 * x}))
    mr_elm.train(data, tmp_path / "model", hidden=5)
    assert command_json("evaluate", data, "--model", tmp_path / "model")["warnings"] == []


def test_a_stale_layer_is_said(tmp_path, saved):
    def rows(seed, column):
        x = np.random.default_rng(seed).normal(size=(2000, 8))
        return pl.DataFrame(x).with_columns(y=np.sin(2 * x[:, column]) * x[:, column + 1])

    def update(*delta):
        return command_json("update", "--model", tmp_path / "model", *delta)

    first = saved(rows(0, 0), "first.csv")
    mr_elm.train(first, tmp_path / "model")
    second = saved(rows(1, 0), "second.csv")
    assert update("--insert", second, "--expire", first)["warnings"] == []
    result = update("--insert", saved(rows(2, 5)), "--expire", second)
    assert result["stale"]
    assert "refresh" in result["warnings"][0]


def test_chance_in_a_rare_class_is_not_staleness_but_a_new_rule_is(tmp_path, saved):
    def rows(seed, column):
        x = np.random.default_rng(seed).normal(size=(2000, 8))
        frame = pl.DataFrame(x).with_columns(y=x[:, column] + x[:, column + 1] > 2.3)
        return saved(frame, f"{seed}.csv")

    model, held = tmp_path / "model", rows(0, 0)
    mr_elm.train(held, model)
    for seed, column in enumerate([0, 0, 0, 0, 5], start=1):
        new = rows(seed, column)
        assert mr_elm.update(model, insert=new, expire=held).info()["stale"] == (column == 5)
        held = new


def test_a_layer_that_the_categories_have_outgrown_is_stale(model, saved, caplog):
    mr_elm.update(model, insert=saved(orders(3000, 1).with_columns(pl.col("shop") + " mall")))
    assert "of 'shop' that it was not shaped for. Run refresh" in caplog.text


@pytest.mark.parametrize("kind", ["ELMRegressor", "OSELMRegressor"])
def test_the_estimators_warn(kind):
    first, new = orders(1000), orders(100, 1)
    estimator = getattr(mr_elm, kind)(hidden=20).fit(first[:, :-1], first["spend"])
    with warnings.catch_warnings(action="error"):
        estimator.predict(new[:, :-1])
        estimator.partial_fit(new[:, :-1], new["spend"])
    broken = new[:, :-1].with_columns(AMOUNT * 100)
    with pytest.warns(UserWarning, match="column 'amount' is much larger"):
        estimator.predict(broken)
    with pytest.warns(UserWarning, match="column 'amount' is much larger"):
        estimator.partial_fit(broken, new["spend"])


def test_a_year_of_nightly_windows(tmp_path):
    flights = pl.read_parquet(shared("quality/flights-2013.parquet"))
    days = flights.with_columns(day=pl.col("departure").dt.date()).partition_by(
        "day", as_dict=True, include_key=False
    )
    files = [tmp_path / f"{number}.parquet" for number in range(365)]
    for number, file in enumerate(files):
        days[(date(2013, 1, 1) + timedelta(number),)].write_parquet(file)
    planted = [
        pl.col("distance") * 100,
        pl.col("distance") / 1000,
        pl.col("arr_delay") * 60,
        *(pl.when(False).then(pl.col(name)) for name in ("distance", "carrier", "departure")),
    ]
    model, broken = tmp_path / "model", tmp_path / "broken.parquet"
    mr_elm.train(files[:30], model, hidden=8, ridge=1)
    for night in range(30, 365):
        for change in planted if night % 60 == 0 else ():
            pl.read_parquet(files[night]).with_columns(change).write_parquet(broken)
            with pytest.raises(DriftError, match=f"'{change.meta.output_name()}'"):
                mr_elm.update(model, insert=broken, expire=files[night - 30])
        assert mr_elm.update(model, insert=files[night], expire=files[night - 30]).changed
    assert mr_elm.verify(files[-30:], model)
