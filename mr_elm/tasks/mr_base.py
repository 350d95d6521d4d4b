"""What makes a job's steps an MRJob: its settings file, its input, counters and errors."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path

from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob

from mr_elm.errors import MrElmError
from mr_elm.tables.read.splits import Piece
from mr_elm.tasks import emit, inputs, unseen
from mr_elm.tasks.job import Job
from mr_elm.tasks.mapper import Mapper
from mr_elm.tasks.protocol import SEAL_PRIME, Record, RecordProtocol, seal
from mr_elm.tasks.results import Findings
from mr_elm.tasks.script import last_words

COUNTER_GROUP, SKIPPED = "mr-elm", "bad rows skipped"
COUNTERS = {
    "read": "rows read",
    "insert": "rows inserted",
    "expire": "rows expired",
    "new": "rows corrected",
    "predict": "rows predicted",
    "empty": "lines without a row",
}
# Hadoop allows a job 120 counters, of which it uses about 60 itself.
COUNTERS |= {f"{unseen.CELLS}{n}": f"unseen values in category column {n + 1}" for n in range(30)}


def counters_of(findings: Findings) -> Counter[str]:
    counts = {label: findings.counts[name] for name, label in COUNTERS.items()}
    return +Counter(counts | {SKIPPED: findings.bad.count})


class MRBase(MRJob, Mapper):
    """A mapper is given pieces of some thousands of rows, since a line at a time is slow."""

    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = RecordProtocol

    @classmethod
    def running(cls, steps: type[Mapper], name: str = "MRJob") -> "type[MRBase]":
        """The MRJob class that has the methods of `steps`."""
        return type(name, (steps, cls), {"__module__": steps.__module__})

    def configure_args(self) -> None:
        super().configure_args()
        self.add_file_arg("--job", help="the settings file of a job that mr-elm has prepared")

    @cached_property
    def job(self) -> Job:  # type: ignore[override]
        return Job.unpack(Path(self.options.job).read_bytes())

    @property
    def partition(self) -> int:  # type: ignore[override]
        return int(jobconf_from_env("mapreduce.task.partition", 0))

    def pieces(self) -> Iterator[Piece]:
        uri, start, length = (
            jobconf_from_env(f"mapreduce.map.input.{name}") for name in ("file", "start", "length")
        )
        streamed = inputs.Streamed(uri, int(start or 0), int(length or 0)) if uri else None
        for path in self.options.args or ["-"]:
            with nullcontext(self.stdin) if path == "-" else open(path, "rb") as stream:
                yield from inputs.task_pieces(self, stream, streamed)

    def run_mapper(self, step_num: int = 0) -> None:
        self.write(self.map_pairs(self.pairs(self._counted()), step_num))

    def write(self, records: Iterable[Record]) -> None:
        """The mapper's records, those that every job has, and a seal over all of them."""
        total, protocol = 0, RecordProtocol()
        for key, value in self._with_closing(records):
            total += seal(key, value)
            self.stdout.write(protocol.write(key, value) + b"\n")
        self.stdout.write(protocol.write("seal", total % SEAL_PRIME) + b"\n")

    def write_findings(self) -> None:
        """For a task whose output has gone to a file, so that its records are free for these."""
        MRBase.write(self, ())

    def _with_closing(self, records: Iterable[Record]) -> Iterator[Record]:
        yield from records
        yield from emit.findings_records(self.findings)
        reducers = int(jobconf_from_env("mapreduce.job.reduces", 0))
        with_spec = self.job.kind == "train" and self.partition == 0
        yield from emit.job_records(self.job, reducers, with_spec)

    def _counted(self) -> Iterator[Piece]:
        """Hadoop kills a task that is silent for long, so each piece is reported."""
        reported: Counter[str] = Counter()
        for piece in self.pieces():
            yield piece
            now = counters_of(self.findings)
            for label, amount in (now - reported).items():
                self.increment_counter(COUNTER_GROUP, label, amount)
            self.set_status(f"{now['rows read']:,} rows read")
            reported = now

    @classmethod
    def run(cls) -> None:
        try:
            super().run()
        except MrElmError as error:
            sys.exit(last_words(str(error)))
