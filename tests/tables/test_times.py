"""Dates, times and durations give the same numbers in every spelling and format."""

from datetime import UTC, datetime, time, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st

import mr_elm
from mr_elm import ELMClassifier, ELMRegressor
from mr_elm.errors import DataError
from mr_elm.tables.read import times
from tests.support import SEEDED, write

MOMENTS = st.datetimes(datetime(1970, 1, 2), datetime(2068, 1, 1), timezones=st.just(UTC))
INDIA = timezone(timedelta(hours=5, minutes=30))
CLOCKED = {
    "iso": lambda t: t.isoformat(),
    "zulu": lambda t: f"{t:%Y-%m-%dT%H:%M:%S}Z",
    "naive": lambda t: f"{t:%Y-%m-%d %H:%M:%S.%f}",
    "offset": lambda t: str(t.astimezone(INDIA)),
    "postgres": lambda t: f"{t - timedelta(hours=8):%Y-%m-%d %H:%M:%S}-08",
    "bigquery": lambda t: f"{t:%Y-%m-%d %H:%M:%S} UTC",
    "compact": lambda t: f"{t:%Y%m%dT%H%M%S}Z",
    "us": lambda t: f"{t.month}/{t.day}/{t:%Y %I:%M:%S %p}",
    "german": lambda t: f"{t:%d.%m.%Y %H:%M:%S}",
    "email": lambda t: f"{t.astimezone(INDIA):%a, %d %b %Y %H:%M:%S %z}",
    "apache": lambda t: f"{t:%d/%b/%Y:%H:%M:%S %z}",
    "ctime": lambda t: t.ctime(),
    "sas": lambda t: f"{t:%d%b%Y:%H:%M:%S}".upper(),
}
DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y", "%A, %B %d, %Y", "%d %B %Y", "%m/%d/%y"]


@SEEDED
@given(st.lists(MOMENTS, min_size=1, max_size=4))
def test_every_spelling_is_the_same_instant(moments):
    exact = [int(t.replace(microsecond=0).timestamp()) for t in moments]
    for name, spell in CLOCKED.items():
        seconds, _ = times.instants(pl.Series([*map(spell, moments), None]), "mdy")
        assert seconds[:-1].tolist() == exact, name
        assert np.isnan(seconds[-1])
    mixed = [f"{t:{form}}" for form in DAYS for t in moments]
    midnights = [second - second % 86_400 for second in exact]
    assert times.instants(pl.Series(mixed), "mdy")[0].tolist() == midnights * len(DAYS)


@SEEDED
@given(MOMENTS)
def test_features_agree_with_the_calendar(t):
    seconds = np.array([float(int(t.timestamp())), np.nan])
    expected = {
        "weekday": t.weekday(),
        "time": t.hour + t.minute / 60 + t.second / 3600,
        "day": t.day,
        "month": t.month,
    }
    for part, value in expected.items():
        assert times.feature(part, seconds, []) == pytest.approx([value, np.nan], nan_ok=True)


def test_the_trend_stops_at_the_samples_ends():
    seconds = np.array([-1e9, 0, 599, 600, 1200, 1e9])
    assert times.feature("trend", seconds, [0, 1200]).tolist() == [0, 0, 5, 6, 11, 11]


@pytest.mark.parametrize(
    "cell",
    [
        "2023-02-29",
        "2024-01-01 25:00:00",
        "01/02/2024",
        "2024-01-01 10:00 CST",
        "1.2.3",
        "2024-01-01 ١٠:٠٠:٠٠",
        "x",
    ],
)
def test_what_is_no_date_is_told_apart(cell):
    for other in ("2024-01-01", "5 May 2024 10:00"):
        seconds, wrong = times.instants(pl.Series([other, cell, "NA", "0000-00-00 00:00:00"]))
        assert (wrong.tolist(), np.isnan(seconds).tolist()) == ([1], [False, True, True, True])


@SEEDED
@given(st.timedeltas(timedelta(days=-400), timedelta(days=400)))
def test_every_spelling_is_the_same_duration(length):
    texts = [str(length), str(pd.Timedelta(length)), pd.Timedelta(length).isoformat()]
    assert times.durations(pl.Series(texts))[0].tolist() == [length.total_seconds()] * 3
    assert times.durations(pl.Series([length]))[0].tolist() == [length.total_seconds()]


def test_clocks_and_units():
    cells = ["14:30", "2:30 PM", "870 mins", "14 hours 30 minutes", "PT14.5H", "14:30:00.000"]
    assert set(times.durations(pl.Series(cells))[0]) == {52_200}
    assert times.durations(pl.Series([time(14, 30)]))[0].tolist() == [52_200]


RNG = np.random.default_rng(0)
WHEN = [datetime(2023, 1, 1) + timedelta(minutes=int(m)) for m in RNG.integers(800_000, size=900)]
WAIT = [timedelta(seconds=int(second)) for second in RNG.integers(200_000, size=900)]
BUSY = ["busy" if t.weekday() < 5 and 8 <= t.hour < 18 else "quiet" for t in WHEN]


def save(path, dates, labels=BUSY):
    return write(path, zip(dates, labels, strict=False), ["when", "t"])


def test_office_hours_are_learned_and_hold_in_later_years(tmp_path):
    model = mr_elm.train(save(tmp_path / "d.csv", WHEN), tmp_path / "model", layer="fitted")
    parts = ["weekday", "time", "day", "month", "trend"]
    assert model.info()["numbers"] == [f"when.{part}" for part in parts]
    later = save(tmp_path / "later.csv", [t + timedelta(weeks=2000) for t in WHEN])
    found = mr_elm.evaluate(later, tmp_path / "model", importance=True)
    assert found["accuracy"] > 0.97
    assert list(found["importance"]) == ["when"]


def test_files_and_frames_agree(tmp_path):
    frame = pd.DataFrame({"when": WHEN, "wait": WAIT, "at": [t.time() for t in WHEN], "t": BUSY})
    frame["day"] = [t.date() for t in WHEN]
    frame = frame[["when", "wait", "at", "day", "t"]]
    frame.to_csv(tmp_path / "d.csv", index=False)
    model = mr_elm.train(tmp_path / "d.csv", tmp_path / "model", hidden=8)
    assert {"wait", "at", "day.weekday"} < set(model.info()["numbers"])
    zoned = frame.assign(when=frame["when"].dt.tz_localize("UTC").dt.tz_convert(INDIA))
    for given_frame in (frame, zoned):
        given_frame.to_parquet(tmp_path / "d.parquet")
        assert mr_elm.verify(tmp_path / "d.parquet", tmp_path / "model", runner="inline")
    for X in (frame, zoned, pl.DataFrame(frame), pd.read_csv(tmp_path / "d.csv")):
        assert ELMClassifier(8).fit(X[["when", "wait", "at", "day"]], BUSY).digest_ == model.digest


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m-%d-%y %H:%M"])
def test_the_order_of_day_and_month_is_proved_remembered_or_asked(form, tmp_path):
    model, order = tmp_path / "model", "dmy" if form.startswith("%d") else "mdy"
    clean = mr_elm.train(save(tmp_path / "iso.csv", WHEN), tmp_path / "iso", hidden=8)
    data = save(tmp_path / "d.csv", [f"{t:{form}}" for t in WHEN])
    assert mr_elm.train(data, model, hidden=8).digest == clean.digest
    assert mr_elm.verify(data, tmp_path / "iso")
    unclear = save(tmp_path / "one.csv", [f"{datetime(2024, 2, 1):{form}}"] * 3)
    with pytest.raises(DataError, match=r"line 2.*--date-order"):
        mr_elm.train(unclear, tmp_path / "other", hidden=8)
    with pytest.raises(DataError, match=r"line 2.*--date-order"):
        mr_elm.update(tmp_path / "iso", insert=unclear)
    told = mr_elm.update(tmp_path / "iso", insert=unclear, date_order=order)
    assert mr_elm.update(model, insert=unclear).digest == told.digest
    february = save(tmp_path / "february.csv", ["2024-02-01"] * 3)
    assert mr_elm.update(model, expire=february).digest == clean.digest


def test_a_date_can_be_corrected_or_left_out(tmp_path):
    mr_elm.train(save(tmp_path / "d.csv", WHEN), tmp_path / "model", hidden=8)
    fix = write(tmp_path / "fix.csv", [[WHEN[0], BUSY[0], "3 May 2023"]], ["when", "t", "new_when"])
    mr_elm.update(tmp_path / "model", correct=fix)
    assert mr_elm.verify(save(tmp_path / "e.csv", ["2023-05-03", *WHEN[1:]]), tmp_path / "model")
    with pytest.raises(DataError, match="No column is left") as refusal:
        mr_elm.train(tmp_path / "d.csv", tmp_path / "other", ignore="when")
    assert "--numeric" not in str(refusal.value)


def test_a_first_line_of_dates_is_no_header(tmp_path):
    mr_elm.train(save(tmp_path / "d.csv", WHEN), tmp_path / "model", hidden=8)
    bare = write(tmp_path / "bare.csv", [[t.date()] for t in WHEN[:5]], None)
    assert mr_elm.predict(bare, tmp_path / "model", tmp_path / "out.csv") == 5


def test_a_stray_word_among_dates_is_a_bad_row(tmp_path):
    data = save(tmp_path / "d.csv", [*WHEN[:99], "never"])
    with pytest.raises(DataError, match=r"line 101.*'never' is not a date.*--null") as refusal:
        mr_elm.train(data, tmp_path / "model", hidden=8)
    assert "--numeric" not in str(refusal.value)
    assert mr_elm.train(data, tmp_path / "model", hidden=8, null="never").rows == 100


def test_minutes_are_not_taken_for_hours(tmp_path):
    with pytest.raises(DataError, match="Write the hours"):
        mr_elm.train(save(tmp_path / "d.csv", ["59:30", "1:02:03"] * 9), tmp_path / "model")


def test_a_duration_may_be_the_target(tmp_path):
    frame = pd.DataFrame({"x": [wait.total_seconds() / 60 for wait in WAIT], "wait": WAIT})
    frame.to_csv(tmp_path / "d.csv", index=False)
    model = mr_elm.train(tmp_path / "d.csv", tmp_path / "model", hidden=20)
    assert model.predict(frame[["x"]]) == pytest.approx(frame["x"] * 60, abs=500)
    assert ELMRegressor(20).fit(frame[["x"]], frame["wait"]).digest_ == model.digest
