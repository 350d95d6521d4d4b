"""What DATA means, on every store."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from mr_elm import fs
from mr_elm.errors import NotFoundError

NAMES = ["d/a.csv", "d/b.txt", "d/sub/c.csv", "d/sub/deep/e.csv", "d2/g1.csv", "d2/g[1].csv"]
HIDDEN = ["d/_SUCCESS", "d/.a.csv", "d/_temporary/f.csv", "_x[1]/h.csv", "done/_SUCCESS"]


@pytest.fixture
def find(store_root):
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda name: fs.create(f"{store_root}/{name}", b"1\n"), NAMES + HIDDEN))

    def names(*patterns):
        entries = fs.find(f"{store_root}/{pattern}" for pattern in patterns)
        return [entry.uri.removeprefix(store_root + "/") for entry in entries]

    return names


def test_folders_skip_hidden_names_only_below_them(find):
    assert find("d") == find("d/") == NAMES[:4]
    assert find("d/_SUCCESS", "d/_temporary") == ["d/_SUCCESS", "d/_temporary/f.csv"]


def test_globs_match_one_name_at_a_time(find):
    assert find("d/*.csv") == ["d/a.csv"]
    assert find("d/*") == find("d/**") == NAMES[:4]
    assert find("*/?.*") == ["d/a.csv", "d/b.txt"]
    assert find("*/sub/c.csv") == ["d/sub/c.csv"]
    assert find("d/**/*.csv") == ["d/a.csv", "d/sub/c.csv", "d/sub/deep/e.csv"]
    assert find("d/_S*") == ["d/_SUCCESS"]


def test_a_name_that_exists_is_literal(find):
    assert find("d2/g[1].csv") == ["d2/g[1].csv"]
    assert find("d2/g[12].csv") == ["d2/g1.csv"]
    assert find("_x[1]/*.csv") == ["_x[1]/h.csv"]


def test_each_file_comes_once_in_the_order_given(find):
    assert find("d2", "d/b.txt", "d", "d/*.csv") == [*NAMES[4:], NAMES[1], NAMES[0], *NAMES[2:4]]


def test_a_pattern_without_files_is_refused(find):
    for pattern in ("absent", "d/*.parquet", "absent/*", "d/a"):
        with pytest.raises(NotFoundError, match="no such file or folder"):
            find("d", pattern)
    with pytest.raises(NotFoundError, match="done: the folder holds no data files"):
        find("done")


def test_an_empty_file_is_found(store_root):
    fs.create(f"{store_root}/empty.csv", b"")
    assert [entry.size for entry in fs.find([f"{store_root}/empty.csv"])] == [0]
