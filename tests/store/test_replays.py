"""Only the same rows in every column are a replay."""

import polars as pl
import pytest

import mr_elm
from mr_elm.errors import WrongDeltaError
from tests.support import write

HEADER = ["customer", "plan", "region", "label"]


def person(number, plan="pro"):
    return [f"First{number} Last{number}", plan, "N", "stay" if plan == "pro" else "leave"]


PEOPLE = [person(n, "pro" if n < 6000 else "free") for n in range(6100)]


@pytest.fixture
def model(tmp_path):
    mr_elm.train(write(tmp_path / "first.csv", PEOPLE, HEADER), tmp_path / "model", hidden=4)
    return tmp_path / "model"


@pytest.fixture
def apply(model, tmp_path):
    """Gives the change in the number of rows."""

    def update(operation, rows, header=HEADER, **options):
        before, path = mr_elm.load(model).rows, write(tmp_path / "delta.csv", rows, header)
        return mr_elm.update(model, **{operation: path}, **options).rows - before

    return update


@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_another_person_with_the_same_features_is_no_replay(apply, runner):
    assert [apply("expire", [person(n)], runner=runner) for n in (0, 1, 0, 1)] == [-1, -1, 0, 0]
    assert [apply("insert", [person(n)], runner=runner) for n in (-1, -2, -1)] == [1, 1, 0]


def test_the_cells_of_a_row_count_together(apply):
    assert apply("insert", [person(-1, "pro"), person(-2, "free")]) == 2
    assert apply("insert", [person(-2, "free"), person(-1, "pro")]) == 0
    assert apply("insert", [person(-1, "free"), person(-2, "pro")]) == 2


def test_a_twin_does_not_stand_in_for_a_row_that_left(apply):
    assert apply("insert", [person(-1)]) == apply("insert", [person(-2)]) == 1
    assert apply("expire", [person(-1)]) == -1
    assert apply("insert", [person(-1)]) == 1


def test_a_twin_that_arrives_does_not_undo_an_erasure(apply):
    assert (apply("expire", [person(0)]), apply("insert", [person(-1)])) == (-1, 1)
    with pytest.raises(WrongDeltaError, match="cannot tell"):
        apply("expire", [person(0)])


def test_a_large_delta_with_other_identifiers_is_never_dropped(apply):
    assert apply("expire", PEOPLE[:3000]) == -3000
    assert apply("expire", PEOPLE[2999::-1], threads=2) == 0
    with pytest.raises(WrongDeltaError, match="pass a new --id"):
        apply("expire", PEOPLE[3000:6000])
    assert apply("expire", PEOPLE[3000:6000], id="the others") == -3000


def test_a_column_that_only_the_delta_has_leaves_a_doubt(apply):
    header = [*HEADER, "exported"]
    assert [apply("expire", [[*person(0), "09:00"]], header) for _ in "12"] == [-1, 0]
    with pytest.raises(WrongDeltaError, match="pass a new --id"):
        apply("expire", [[*person(0), "09:05"]], header)


def test_an_id_that_is_used_again_for_another_person_is_refused(apply):
    assert apply("expire", [person(0)], id="erasure") == -1
    with pytest.raises(WrongDeltaError, match="for other rows"):
        apply("expire", [person(1)], id="erasure")


def test_a_replay_in_another_format_and_of_the_first_table(apply, model, tmp_path):
    assert not mr_elm.update(model, insert=tmp_path / "first.csv").changed
    assert apply("expire", PEOPLE[:5]) == -5
    pl.read_csv(tmp_path / "delta.csv").reverse()[HEADER[::-1]].write_parquet(
        tmp_path / "d.parquet"
    )
    assert not mr_elm.update(model, expire=tmp_path / "d.parquet").changed


def test_unused_columns_of_any_type_can_be_compared(tmp_path):
    frame = pl.DataFrame(PEOPLE[5990:6010], HEADER, orient="row").with_columns(
        key=pl.Series([bytes([255, n]) for n in range(20)]), tags=pl.Series([["a", "b"]] * 20)
    )
    model, paths = tmp_path / "model", [tmp_path / f"{n}.parquet" for n in range(3)]
    for path, part in zip(
        paths, (frame, frame[0], frame[0].with_columns(key=b"\xfe")), strict=True
    ):
        part.write_parquet(path)
    mr_elm.train(paths[0], model, target="label", ignore=["customer", "key", "tags"], hidden=4)
    assert [mr_elm.update(model, expire=paths[n]).rows for n in (1, 1, 2)] == [19, 19, 18]
