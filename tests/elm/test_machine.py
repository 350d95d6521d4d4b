"""A container's limits, from copies of the files that Linux shows in one."""

import os

import numpy as np
import pytest

from mr_elm.elm import machine, threads
from mr_elm.elm.rows import Rows
from tests.support import spec_for

GB = 2**30
NO_LIMIT = str(2**63 - 4096)


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Puts the process in control groups, on a host with 64 cores and 256 GB."""
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 2**26, "SC_PAGE_SIZE": 4096}.get)

    def enter(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return enter


@pytest.mark.parametrize(
    ("files", "cores", "memory"),
    [
        ({}, 64, 256 * GB),
        ({"membership": "0::/", "memory.max": "max", "cpu.max": "max 100000"}, 64, 256 * GB),
        ({"membership": "0::/", "memory.max": 2 * GB, "cpu.max": "150000 100000"}, 2, 2 * GB),
        ({"membership": "0::/a/b", "a/memory.max": GB, "a/b/memory.max": "max"}, 64, GB),
        (
            {
                "membership": "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1\n0::/",
                "memory/memory.limit_in_bytes": 3 * GB,
                "cpu,cpuacct/cpu.cfs_quota_us": 50000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
            },
            1,
            3 * GB,
        ),
        (
            {
                "membership": "4:memory:/\n1:cpu:/",
                "memory/memory.limit_in_bytes": NO_LIMIT,
                "cpu/cpu.cfs_quota_us": -1,
                "cpu/cpu.cfs_period_us": 100000,
            },
            64,
            256 * GB,
        ),
    ],
)
def test_the_tightest_limit_holds(container, files, cores, memory):
    container(files)
    assert (machine.cores(), machine.memory()) == (cores, memory)


def test_threads_fit_in_the_containers_memory(container):
    values = np.random.default_rng(0).normal(size=(2, 50))
    spec = spec_for(Rows(values[:1], targets=values[1:]), hidden=10)
    assert threads.thread_count(spec) == 64
    container({"membership": "0::/", "memory.max": GB})
    assert threads.thread_count(spec) == 3
