"""The default layer's accuracy beside boosting's, and how much it remembers of expired rows."""

import logging
import shutil
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from public import ELEVEN, is_regression, paths
from sklearn.metrics import roc_auc_score
from timing import Bench, heading, row

import mr_elm

SEEDS = 5


class Task(NamedTuple):
    """The target is the last column."""

    train: pd.DataFrame
    test: pd.DataFrame
    real: bool

    @property
    def classes(self) -> np.ndarray:
        return np.unique(self.train.iloc[:, -1].astype(str))

    def wanted(self, part: pd.DataFrame) -> np.ndarray:
        """Its numbers, or the places of its classes."""
        y = part.iloc[:, -1]
        return y.to_numpy(float) if self.real else np.searchsorted(self.classes, y.astype(str))


def public(bench: Bench, name: str) -> Task:
    train, test = map(pd.read_csv, paths(bench.tables, name))
    return Task(train, test, is_regression(name))


def shuffled(table: pd.DataFrame, target: str, real: bool, seed: int = 0) -> Task:
    table = table.dropna(subset=target).sample(frac=1, random_state=seed)
    table = table[[*table.columns.drop(target), target]]
    return Task(table[: len(table) * 3 // 4], table[len(table) * 3 // 4 :], real)


def untuned(bench: Bench) -> Iterator[tuple[str, Task]]:
    """Tasks that played no part in choosing the defaults."""
    raw, wine = bench.tables / "raw", "winequality-red.csv"
    yield "bank", shuffled(pd.read_csv(raw / "bank.csv", sep=";"), "y", False)
    yield "wine quality", shuffled(pd.read_csv(raw / wine, sep=";"), "quality", True)
    yield (
        "diamonds' clarity, 8 classes",
        shuffled(public(bench, "diamonds").train, "clarity", False),
    )
    flights = pd.read_parquet(bench.tables / "quality" / "flights-2013.parquet")[::3]
    flights = flights.assign(hour=flights.pop("departure").dt.hour)
    yield "delay by tail number, 3,800 categories", shuffled(flights, "arr_delay", True)


def noise_free() -> Task:
    rng = np.random.default_rng(5)
    x = rng.normal(size=(120_000, 50)).round(4)
    y = (np.tanh(x @ rng.normal(size=(50, 24)) / 50**0.5) @ rng.normal(size=(24, 5))).argmax(axis=1)
    table = pd.DataFrame(x).add_prefix("x").assign(y=y)
    return Task(table[:100_000], table[100_000:], False)


def ours(task: Task, first: Any = slice(None), expire: int = 0, seed: int = 0) -> np.ndarray:
    """Train on the `first` rows, insert the others, and expire so many from the top."""
    shutil.rmtree("model", ignore_errors=True)
    parts = {"first": task.train[first], "old": task.train[:expire], "test": task.test}
    parts["rest"] = task.train.drop(parts["first"].index)
    for name, part in parts.items():
        part.to_csv(f"{name}.csv", index=False)
    model = mr_elm.train(
        "first.csv", "model", task="regress" if task.real else "classify", seed=seed
    )
    if len(parts["rest"]) or expire:
        model = mr_elm.update("model", insert="rest.csv", expire="old.csv", accept_drift=True)
    x = task.test.iloc[:, :-1]
    return model.predict(x) if task.real else model.predict_proba(x)[:, np.argsort(model.classes)]


def categorised(task: Task) -> tuple[pd.DataFrame, pd.DataFrame]:
    both = pd.concat([task.train, task.test]).iloc[:, :-1]
    both = both.set_axis([f"x{j}" for j in range(both.shape[1])], axis=1)
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number").columns, "category"))
    return both[: len(task.train)], both[len(task.train) :]


def guesses(task: Task, model: Any, x: pd.DataFrame) -> np.ndarray:
    return model.predict(x) if task.real else model.predict_proba(x)


def lightgbm(task: Task) -> np.ndarray:
    from lightgbm import LGBMClassifier, LGBMRegressor

    (x, test), kind = categorised(task), LGBMRegressor if task.real else LGBMClassifier
    return guesses(task, kind(verbose=-1).fit(x, task.wanted(task.train)), test)


def tuned_lightgbm(task: Task) -> np.ndarray:
    """The best of four shapes of tree, each stopped early on held-out rows, and refitted."""
    from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

    (x, test), kind = categorised(task), LGBMRegressor if task.real else LGBMClassifier
    y, held = task.wanted(task.train), np.arange(len(x)) % 8 == 0
    trials = []
    for leaves, columns in product((8, 64), (0.4, 1.0)):
        model = kind(num_leaves=leaves, colsample_bynode=columns, n_estimators=1000, verbose=-1)
        stop = [early_stopping(20, verbose=False)]
        trials.append(model.fit(x[~held], y[~held], eval_set=[(x[held], y[held])], callbacks=stop))
    best = min(trials, key=lambda model: min(model.best_score_["valid_0"].values()))
    return guesses(task, best.set_params(n_estimators=best.best_iteration_).fit(x, y), test)


def catboost(task: Task) -> np.ndarray:
    from catboost import CatBoostClassifier, CatBoostRegressor

    x, test = categorised(task)
    texts = list(x.select_dtypes("category").columns)
    x, test = (part.assign(**{name: part[name].cat.codes for name in texts}) for part in (x, test))
    kind = CatBoostRegressor if task.real else CatBoostClassifier
    model = kind(cat_features=texts, verbose=False, allow_writing_files=False)
    return guesses(task, model.fit(x, task.wanted(task.train)), test)


RIVALS = {tuned_lightgbm: "tuned LightGBM", catboost: "CatBoost"}


def losses(task: Task, found: np.ndarray) -> np.ndarray:
    y = task.wanted(task.test)
    return (found - y) ** 2 if task.real else -np.log(found[np.arange(len(y)), y].clip(1e-15))


def error(task: Task, found: np.ndarray) -> float:
    """The RMSE; 1 − AUC for two classes; or the share of wrong classes."""
    y = task.wanted(task.test)
    if task.real:
        return float(np.sqrt(losses(task, found).mean()))
    if found.shape[1] == 2:
        return 1 - roc_auc_score(y, found[:, 1])
    return float(np.mean(found.argmax(axis=1) != y))


def compared(tasks: Any, others: list[Callable[[Task], np.ndarray]]) -> None:
    """Each learner's error and log loss, over LightGBM's."""
    names = [RIVALS[learner] for learner in others]
    heading("table", "LightGBM's error", "mr-elm", *names, "our least probability")
    ratios = []
    for name, task in tasks:
        found = [learner(task) for learner in (lightgbm, ours, *others)]
        scores = np.array(
            [[error(task, f), np.nan if task.real else losses(task, f).mean()] for f in found]
        )
        ratios.append(scores[1:] / scores[0])
        least = "" if task.real else f"{np.exp(-losses(task, found[1]).max()):.0e}"
        row(name, f"{scores[0, 0]:.4g}", *map(pair, ratios[-1]), least)
    row("**geometric mean**", "", *map(pair, np.exp(np.nanmean(np.log(ratios), axis=0))), "")


def pair(ratios: np.ndarray) -> str:
    return " / ".join(f"{ratio:.2f}" for ratio in ratios if not np.isnan(ratio))


def later_classes(bench: Bench) -> None:
    task = public(bench, "pendigits")
    ratio = error(task, ours(task, task.train.iloc[:, -1] < 5)) / error(task, lightgbm(task))
    print(f"\npendigits, frozen on five classes and then given the rest: {ratio:.2f}")


def forgetting(bench: Bench) -> None:
    """Can the loss tell expired rows that shaped the layer from rows that were never seen?"""
    heading("table", "rows", f"AUC, mean of {SEEDS} seeds")
    for name in ELEVEN[1:]:
        whole, scores = public(bench, name), []
        table = pd.concat(whole[:2], ignore_index=True)
        for seed in range(SEEDS):
            train, unseen, real = shuffled(table, table.columns[-1], whole.real, seed)
            count = len(train) // 5
            task = Task(train, pd.concat([train[:count], unseen]), real)
            loss = losses(task, ours(task, expire=count, seed=seed))
            scores.append(roc_auc_score(np.arange(len(loss)) >= count, loss))
        row(name, f"{len(train):,}", f"{np.mean(scores):.3f}")


def main(bench: Bench) -> None:
    logging.getLogger("mr_elm").setLevel(logging.ERROR)
    eleven = ((name, public(bench, name)) for name in ELEVEN)
    if bench.wants("eleven tables, with rivals"):
        compared(eleven, [] if bench.only == "eleven" else list(RIVALS))
    if bench.wants("hard cases"):
        hard = [(name, public(bench, name)) for name in ("flights-rare", "flights-july")]
        compared([*hard, ("five classes, no noise", noise_free())], [])
        later_classes(bench)
    if bench.wants("untuned"):
        compared(untuned(bench), [])
    if bench.wants("forgetting"):
        forgetting(bench)
