"""Kill and restart the daemons that scripts/with-hadoop has started. Each records its id."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

# Each daemon's launcher, and what its log says once it can be used.
KINDS = {
    "nodemanager": ("yarn", "Registered with ResourceManager"),
    "datanode": ("hdfs", "Successfully sent block report"),
    "namenode": ("hdfs", "NameNode RPC up at"),
}


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline, "the cluster never got there"
        time.sleep(0.1)
    return result


def family(kind, node):
    """The ids of a daemon and of its descendants, which for a node manager are its containers."""
    found = [int(Path(os.environ["HADOOP_LOG_DIR"], f"{kind}-{node}.pid").read_text())]
    parents = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            stat = Path("/proc", pid, "stat").read_bytes()
            parents[int(pid)] = int(stat.rpartition(b")")[2].split()[1])
    for parent in found:
        found += [pid for pid in parents if parents[pid] == parent]
    return found


def runs_a_master(node):
    """Whether the node runs a job's application master, which directs the job's tasks."""
    for pid in family("nodemanager", node):
        with suppress(OSError):
            if b"MRAppMaster" in Path("/proc", str(pid), "cmdline").read_bytes():
                return True
    return False


def kill(kind, node):
    for pid in family(kind, node):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def restart(kinds, node):
    """The new daemons end with the cluster, as the first ones do."""
    logs = {kind: Path(os.environ["HADOOP_LOG_DIR"], f"{kind}-{node}.log") for kind in kinds}
    for kind, log in logs.items():
        log.unlink()
        start = f"NODE={node} {KINDS[kind][0]} {kind} >{log.name} 2>&1 </dev/null &"
        log.touch()
        subprocess.run(start, shell=True, cwd=log.parent, check=True)
    wait_for(lambda: all(KINDS[kind][1] in log.read_text() for kind, log in logs.items()))
