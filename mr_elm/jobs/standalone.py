"""Let the training and delta jobs run by themselves, without a job file from the driver."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from mrjob.compat import jobconf_from_env

from mr_elm.elm.network import Network
from mr_elm.errors import UsageError
from mr_elm.runners.running import Running
from mr_elm.tables.read.splits import Piece, splits
from mr_elm.tables.source import Reading
from mr_elm.tasks import inputs
from mr_elm.tasks.job import OPERATIONS, Job
from mr_elm.tasks.mr_base import MRBase


class _Command(MRBase):
    """A task of a prepared job never calls `prepare`, so it loads no store and no guessing."""

    prepare: Callable[[], Job]  # the job that the command line describes

    def configure_args(self) -> None:
        super().configure_args()
        self.arg_parser.add_argument("--model", help="the model whose frozen spec is used")
        self.arg_parser.add_argument(
            "--tile", type=int, default=1, help="rows and columns in a record (default: 1)"
        )

    @cached_property
    def job(self) -> Job:  # type: ignore[override]
        if self.options.job:
            return super().job
        if jobconf_from_env("mapreduce.map.input.start", "0") != "0":
            raise UsageError("A split has no header. Prepare a job for Hadoop with --plan.")
        job = replace(self.prepare(), tile=Running(tile=self.options.tile).tile)
        return replace(job, token="") if self.options.run_mapper else job

    def pieces(self) -> Iterator[Piece]:
        if self.options.job:
            return super().pieces()
        return inputs.listed(self, list(splits(self.job.sources)))

    def run_job(self) -> None:
        if self.options.job:
            return super().run_job()
        from mr_elm.runners.through_mrjob import run_alone

        return run_alone(self)


class TrainCommand(_Command):
    def configure_args(self) -> None:
        super().configure_args()
        self.arg_parser.add_argument("--target", action="append", default=[], help="as in train")
        self.arg_parser.add_argument("--hidden", type=int, default=20, help="without --model")

    def prepare(self) -> Job:
        from mr_elm.jobs import prepare
        from mr_elm.jobs.first_job import train_job
        from mr_elm.model import load_spec
        from mr_elm.tables.detect.columns import Roles

        data = [self._spooled if path == "-" else path for path in self.options.args or ["-"]]
        if self.options.model:
            return prepare.like_job(load_spec(self.options.model), data, Reading())
        network = Network(hidden=self.options.hidden)
        return train_job(data, Reading(), Roles(self.options.target), network)

    @cached_property
    def _spooled(self) -> str:
        """Standard input as a file, since a table is looked at before it is read."""
        self._scratch = tempfile.TemporaryDirectory(prefix="mr-elm-")
        with open(path := Path(self._scratch.name, "stdin"), "wb") as file:
            shutil.copyfileobj(self.stdin, file, 2**22)
        return str(path)


class DeltaCommand(_Command):
    def configure_args(self) -> None:
        super().configure_args()
        for operation in OPERATIONS:
            self.arg_parser.add_argument(
                f"--{operation}", action="append", default=[], metavar="DATA", help="as in update"
            )

    def prepare(self) -> Job:
        from mr_elm.jobs import deltas, prepare
        from mr_elm.model import load_spec

        if not self.options.model or self.options.args:
            self.arg_parser.error("give --model, and files through --insert, --expire or --correct")
        data = {operation: getattr(self.options, operation) for operation in OPERATIONS}
        model = load_spec(self.options.model)
        return deltas.for_update(prepare.update_job(model, data, Reading()), model)
