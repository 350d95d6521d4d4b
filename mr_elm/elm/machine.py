"""The cores and memory that this process may use.

A container sees all of its host's, but Linux holds it to the limits of its *control group* and of
each group above that one. Both versions of control groups are in use, and name their files apart.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path

import numpy as np

MEMBERSHIP = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")


def memory() -> int:
    """In bytes."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _groups("memory"):
        limits += _numbers(group, "memory.max", "memory.limit_in_bytes")
    return min(limits)


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [count or 1]
    for group in _groups("cpu"):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                limits.append(ceil(quota / period))
    return min(limits)


def keep_freed_memory() -> None:
    """glibc hands freed memory back unless it has seen a larger block freed, so it is shown one.

    Otherwise each block's temporaries are faulted in afresh, which can double their cost.
    """
    np.empty(31 * 2**20, np.uint8)


def _groups(resource: str) -> Iterator[Path]:
    """The folders of the groups that may limit a resource."""
    for line in _text(MEMBERSHIP).splitlines():
        _, resources, path = line.split(":", 2)
        if not resources or resource in resources.split(","):  # version 2 lists none
            own = Path(path.lstrip("/"))
            yield from (GROUPS / resources / folder for folder in (own, *own.parents))


def _numbers(group: Path, *files: str) -> list[int]:
    """The numbers in these files, without "max" and -1, which mean that there is no limit."""
    return [int(word) for name in files for word in _text(group / name).split() if word.isdigit()]


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text()
    return ""
