"""Whatever happens to a table and its model, a sync leaves the model equal to a retrain."""

import random
from collections import Counter
from contextlib import suppress

import polars as pl
import pytest

import mr_elm
from tests.lake.helpers import SMALL, assert_holds, batch, day
from tests.store.test_crashes import Crash, at_storage_call

pytestmark = pytest.mark.filterwarnings("ignore:Delete operation did not match")

WIDTH = 4  # days in the window


class Machine:
    """Its methods that start with `table_` or `model_` are the moves."""

    def __init__(self, lake, model, rng, filtered):
        self.lake, self.model, self.rng, self.filtered = lake, model, rng, filtered
        self.next_id, self.today, self.marks = 120, 3, [lake.mark()]
        rules = {"where": "x > -1 AND region <> 'us'", "window": f"day={WIDTH}d"}
        mr_elm.train(lake.address, model, **SMALL, **(rules if filtered else {}), **self.until)

    @property
    def until(self):
        return {"until": day(self.today)} if self.filtered else {}

    def expected(self):
        """By the library's own read, and a filter that shares no code with ours."""
        rows = self.lake.read()
        recent = pl.col("day").is_between(day(self.today - WIDTH + 1), day(self.today))
        chosen = recent & (pl.col("x") > -1) & (pl.col("region") != "us")
        return rows.filter(chosen) if self.filtered else rows

    def new_rows(self, count):
        self.next_id += count
        return batch(self.next_id - count, count, self.rng.sample(range(7), 3))

    def some_ids(self):
        low = self.rng.choice(self.lake.read()["id"].sort().to_list())
        return low, low + self.rng.randint(1, 15)

    def table_append(self):
        self.lake.append(self.new_rows(30))

    def table_delete(self):
        self.lake.delete(*self.some_ids())

    def table_update(self):
        self.lake.update(*self.some_ids())

    def table_merge(self):
        changed = self.lake.read().sort("id").head(5).with_columns(y=pl.col("y") / 2)
        self.lake.merge(pl.concat([changed, self.new_rows(6)]))

    def table_overwrite(self):
        self.lake.overwrite(pl.concat([self.lake.read().sort("id")[::2], self.new_rows(60)]))

    def table_compact(self):
        self.lake.compact()

    def table_restore(self):
        self.lake.restore(self.rng.choice(self.marks))

    def table_vacuum(self):
        self.lake.vacuum()
        self.marks = []

    def model_moves_its_window(self):
        self.today = self.rng.randint(2, 6)

    def model_rollback(self):
        versions = [line["version"] for line in mr_elm.history(self.model) if line["digest"]]
        mr_elm.rollback(self.model, self.rng.choice(versions))

    def model_prune(self):
        mr_elm.prune(self.model, keep=2)

    def model_update_by_hand(self):
        self.new_rows(5).write_parquet(path := self.model.parent / "by-hand.parquet")
        mr_elm.update(self.model, insert=path)

    def model_refresh(self):
        mr_elm.refresh(self.model, seed=self.rng.randrange(100), **self.until)

    def model_killed_sync(self):
        number, after = self.rng.randrange(40), self.rng.random() < 0.5
        with suppress(Crash), at_storage_call(number, Crash(), after):
            self.sync()

    def sync(self):
        return mr_elm.sync(self.model, **self.until)


@pytest.mark.parametrize(
    ("seed", "filtered", "partitions"), [(0, False, ["day"]), (1, True, ["day"]), (2, True, [])]
)
def test_a_sync_always_equals_a_retrain(new_lake, model, seed, filtered, partitions, caplog):
    rng = random.Random(seed)
    machine = Machine(new_lake(batch(0, 120, range(4)), partitions), model, rng, filtered)
    moves = [name for name in dir(machine) if name.startswith(("table_", "model_"))] * 2
    moves += ["table_append", "table_compact", "model_killed_sync", "model_moves_its_window"] * 2
    rng.shuffle(moves)
    syncs = Counter()
    for number, move in enumerate(moves, 1):
        getattr(machine, move)()
        machine.marks.append(machine.lake.mark())
        if rng.random() < 0.5 or number == len(moves):
            caplog.clear()
            if machine.sync().changed:
                syncs["whole" if "whole table" in caplog.text else "changes"] += 1
            assert_holds(model, machine.expected())
            assert not machine.sync().changed
    assert syncs["changes"] > syncs["whole"] > 0
    assert mr_elm.verify(model=model)
