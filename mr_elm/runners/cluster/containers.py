"""Hadoop's settings for a job. A task's JVM and its Python share one container."""

from math import ceil

from mr_elm.tasks.inputs import TASK_BYTES
from mr_elm.tasks.job import Job

THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS")
MB = 2**20
JVM_MB = 192  # beside its heap
PYTHON_MB = 640  # with its libraries, a piece of input and a block of hidden rows
SORT_MB = 128
REDUCER_BYTES, MOST_REDUCERS = 2**28, 64
LEDGER_ROW_BYTES = 11
# S3 and disks have no blocks, but Hadoop starts a task for each "block" of 32 MB, and each task
# sends a whole U through the shuffle.
BLOCK_SIZES = ("fs.s3a.block.size", "fs.s3n.block.size", "fs.local.block.size")


def fitted(job: Job) -> dict[str, str]:
    """Settings that follow the size of the network and of the input. The user's own win."""
    record = 16 * min(job.tile, job.spec.layer.size) ** 2 if _sums_bytes(job) else 0
    extra = 8 * record // MB  # a line is copied several times on its way
    settings: dict[str, object] = {"mapreduce.task.io.sort.mb": SORT_MB}
    for task, heap, python in (
        ("map", 3 * SORT_MB + extra, PYTHON_MB + extra + _mapper_bytes(job) // MB),
        ("reduce", 4 * SORT_MB + extra, PYTHON_MB // 2 + extra),
    ):
        settings[f"mapreduce.{task}.java.opts"] = f"-Xmx{heap}m"
        settings[f"mapreduce.{task}.memory.mb"] = 256 * ceil((heap + JVM_MB + python) / 256)
    settings |= dict.fromkeys(BLOCK_SIZES, TASK_BYTES)
    settings |= {
        "mapreduce.job.name": f"mr-elm-{job.kind}",
        "mapreduce.job.reduces": min(_shuffle_bytes(job) // REDUCER_BYTES + 1, MOST_REDUCERS),
        "stream.jobconf.truncate.limit": 20_000,  # or the input's names overflow the environment
    }
    return {name: str(value) for name, value in settings.items()}


def required(job: Job) -> dict[str, str]:
    """Settings on which the result depends."""
    settings = {"mapreduce.output.fileoutputformat.compress": "false"}
    if job.kind == "predict":  # a line is written as it is, with no tab added
        settings |= {"mapreduce.job.reduces": "0", "stream.map.output": "keyonlytext"}
    return settings


def environment(jobconf: dict[str, str]) -> dict[str, str]:
    threads = jobconf.get("mapreduce.map.cpu.vcores", "1")
    return dict.fromkeys(THREAD_VARIABLES, threads) | {"MALLOC_ARENA_MAX": "2"}


def _sums_bytes(job: Job) -> int:
    return job.spec.sums_bytes if job.kind in ("train", "update") else 0


def _mapper_bytes(job: Job) -> int:
    weights = sum(map(len, job.spec.pack()))
    return 8 * weights + (job.spec.mapper_bytes if _sums_bytes(job) else 0)


def _shuffle_bytes(job: Job) -> int:
    tasks = sum(source.size for source in job.sources) // TASK_BYTES + 1
    rows = sum(sum(s.groups) or s.size // max(s.row_bytes, 1) for s in job.sources)
    return tasks * _sums_bytes(job) * 4 // 3 + job.ledger * rows * LEDGER_ROW_BYTES
