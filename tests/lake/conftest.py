import pytest

from tests.lake.helpers import Delta, Iceberg


@pytest.fixture(params=["delta", "iceberg"])
def new_lake(request, tmp_path, monkeypatch):
    """Makes a table of some rows, of each kind in turn."""

    def make(rows, partitions=("day",)):
        if request.param == "delta":
            return Delta(tmp_path / "lake", rows, partitions)
        return Iceberg(tmp_path / "lake", rows, monkeypatch, partitions)

    return make


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model"
