"""Find why a job failed among the lines that its tasks and Hadoop wrote."""

import re
from collections.abc import Iterable

from mr_elm.tasks.script import ERROR_MARK

_OURS = re.compile(rf"{ERROR_MARK}(.*(?:\n  .*)*)")
_CRASH = re.compile(r"^Traceback .*\n(?: .*\n)+(\S.*)", re.MULTILINE)
_MEMORY = "Raise -D mapreduce.map.memory.mb or mapreduce.reduce.memory.mb."
# The most telling first.
_HADOOPS = {
    r"Cannot run program .*": "Name the nodes' Python with --python-bin.",
    r"Container \S* ?is running .*beyond .*?limit[^.]*": _MEMORY,
    r"(?:The required )?(?:MAP|REDUCE) capability (?:required )?is more than .*": (
        "Use fewer hidden nodes, or set -D mapreduce.map.memory.mb to what the cluster allows."
    ),
}


def task_message(logs: Iterable[bytes]) -> str:
    """A failed task's own words: our message, or else the exception that ended it."""
    crash = ""
    for log in (log.decode(errors="replace") for log in logs):
        if ours := _OURS.search(log):
            return ours[1].replace("\n  ", "\n").strip()
        if not crash and (crashes := _CRASH.findall(log)):
            crash = f"A task failed: {crashes[-1]}"
    return crash


def application_id(report: str) -> str:
    """YARN's name for the job. mrjob's own pattern misses those from a cluster's 10,000th on."""
    found = re.search(r"Submitted application (application_\d+_\d+)", report)
    return found[1] if found else ""


def container_message(report: str) -> str:
    """Hadoop's words and a remedy, if it could not start a task or had to kill it."""
    for pattern, remedy in _HADOOPS.items():
        if found := re.search(pattern, report):
            return f"{found[0].rstrip('. ')}. {remedy}"
    return ""


def hadoop_message(report: str) -> str:
    """The end of what Hadoop's client printed, without stack traces and counters."""
    lines = [line for line in report.splitlines() if line[:1].strip() and "Counters:" not in line]
    return "\n  ".join(["The Hadoop job failed:", *lines[-6:]])
