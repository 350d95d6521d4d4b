"""LightGBM with its defaults, as a program: `boosters.py train TABLE TASK` or `predict TABLE`.

It is set up for speed: polars reads the table, and the optional libraries are never loaded.
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

sys.modules.update(dict.fromkeys(["sklearn", "pandas", "dask", "matplotlib", "pyarrow"]))


def read(path: str, values: dict[str, list[str]] | None) -> tuple[np.ndarray, dict[str, list[str]]]:
    """Every column as float32, with text as its place among the column's values."""
    head = pl.scan_csv(path, infer_schema_length=1000).collect_schema()
    kinds = {name: pl.Float32 if kind.is_numeric() else pl.String for name, kind in head.items()}
    frame = pl.read_csv(path, schema=kinds)
    texts = [name for name, kind in kinds.items() if kind == pl.String]
    values = values or {name: frame[name].drop_nulls().unique().sort().to_list() for name in texts}
    codes = (pl.col(name).cast(pl.Enum(values[name]), strict=False) for name in texts)
    return frame.with_columns(c.to_physical().cast(pl.Float32) for c in codes).to_numpy(), values


def train(path: str, task: str) -> None:
    import lightgbm

    table, values = read(path, None)
    *names, _ = pl.scan_csv(path).collect_schema()
    y, settings = table[:, -1], {"objective": "regression"}
    if task == "classify":
        classes, y = np.unique(y, return_inverse=True)
        many = {"objective": "multiclass", "num_class": len(classes)}
        settings = many if len(classes) > 2 else {"objective": "binary"}
    categories = [place for place, name in enumerate(names) if name in values]
    data = lightgbm.Dataset(table[:, :-1], y, categorical_feature=categories)
    lightgbm.train({**settings, "verbose": -1}, data).save_model("lightgbm.model")
    Path("lightgbm.json").write_text(json.dumps(values))


def predict(path: str) -> None:
    """Writes the classes of a generated table, and prints their accuracy."""
    import lightgbm

    table, values = read(path, json.loads(Path("lightgbm.json").read_text()))
    p = lightgbm.Booster(model_file="lightgbm.model").predict(np.ascontiguousarray(table[:, :-1]))
    best = p.argmax(axis=1) if p.ndim == 2 else (p > 0.5).astype(int)
    pl.Series("prediction", values["label"]).gather(best).to_frame().write_csv("predictions.csv")
    print(np.mean(best == table[:, -1]))


if __name__ == "__main__":
    {"train": train, "predict": predict}[sys.argv[1]](*sys.argv[2:])
