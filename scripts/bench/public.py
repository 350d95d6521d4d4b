"""Where the public tables' splits are. The target is each one's last column."""

from pathlib import Path

ELEVEN = (
    *("flights", "diamonds", "movies", "ames", "wages", "spam", "california"),
    *("adult", "satimage", "pendigits", "dna"),
)
REGRESSIONS = ("diamonds", "movies", "ames", "wages", "california")


def is_regression(name: str) -> bool:
    return name in REGRESSIONS


def paths(tables: Path, name: str) -> tuple[Path, Path]:
    """Its training table and its test table."""
    folder, ending = ("quality", "csv.gz")
    if not (tables / folder / f"{name}.train.{ending}").exists():
        folder, ending = ("clean", "csv")
    train, test = (tables / folder / f"{name}.{part}.{ending}" for part in ("train", "test"))
    return train, test
