"""What mrjob's Hadoop and EMR runners both need to run one of our jobs, or to plan it."""

import posixpath
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

from mrjob.bin import MRJobBinRunner
from mrjob.compat import translate_jobconf
from mrjob.step import StepFailedException

from mr_elm import fs
from mr_elm.errors import MrElmError, StorageError, UsageError, log
from mr_elm.fs.uris import split
from mr_elm.runners.cluster import access, bundles, containers, staging
from mr_elm.runners.running import Running
from mr_elm.tables.read.changes import watching
from mr_elm.tasks import script
from mr_elm.tasks.job import Job
from mr_elm.tasks.mr_base import COUNTER_GROUP, MRBase
from mr_elm.tasks.workspace import JOB_FILE, OUTPUT, Workspace

HADOOP_COUNTERS = (
    "Launched map tasks",
    "Launched reduce tasks",
    "Failed map tasks",
    "Failed reduce tasks",
    "Reduce shuffle bytes",
)


class Streaming(MRJobBinRunner):
    """Files move through mr_elm.fs, since each `hadoop fs` command costs a JVM."""

    SCHEMES: tuple[str, ...]  # that the cluster's Hadoop reads and writes
    job: Job
    folder: Workspace
    bundle: str | None
    _written = False  # whether the folder may hold anything

    @classmethod
    def of(cls, job_class: type[MRBase], job: Job, running: Running, plan: str = "") -> Self:
        """A runner with the user's options. Its folder is `plan`, or else scratch."""
        given = job_class(["-r", cls.alias, *running.mrjob_args])
        if given.options.verbose:
            given.set_up_logging(verbose=True)
        module: Any = sys.modules[job_class.__module__].__spec__  # names it even if it is __main__
        options = given._runner_kwargs() | {
            "mr_job_script": script.__file__,
            "extra_args": ["--job", JOB_FILE, module.name],
        }
        options["label"] = options["label"] or f"mr-elm-{job.kind}"
        try:
            runner = cls(**options | cls._plan_options(plan))
        except ValueError as error:
            raise UsageError(f"mrjob refuses its options: {error}") from None
        runner.job, runner.folder = job, Workspace(fs.absolute(plan or runner._scratch()))
        runner.bundle = fs.absolute(running.bundle) if running.bundle else None
        if not staging.is_plain(runner.folder.uri):
            raise UsageError(
                f"{runner.folder.uri}: Hadoop would misread this name. Use a folder whose path "
                "has only ASCII letters, digits and . _ - = + @"
            )
        return runner

    def prepare(self, output: str = "") -> None:
        """Write all that the job needs to its folder."""
        self._configure(output)
        self._written = True
        folder, tasks = self.folder, self._opts["jobconf"].get("mapreduce.job.maps", "1")
        job = staging.staged(self.job, folder)
        self._working_dir_mgr.add("file", self.uri(folder.write(JOB_FILE, job.pack())), JOB_FILE)
        if self.bundle:
            self.bundle = self._shipped(self.bundle)
            self._working_dir_mgr.add("archive", self.uri(self.bundle), script.BUNDLE)
        uris = staging.input_uris(job, folder, self.SCHEMES, int(tasks))
        self._input_paths = list(map(self.uri, uris))
        self._output_dir = self.uri(output or folder.path(OUTPUT))
        self._upload_mgr.prefix = self.uri(folder.path("files")) + "/"

    def _configure(self, output: str) -> None:
        options, version = self._opts, self.get_hadoop_version()
        given = {translate_jobconf(k, version): v for k, v in options["jobconf"].items()}
        uris = [self.folder.uri, self.job.parquet, *(s.uri for s in self.job.sources), output]
        jobconf = containers.fitted(self.job) | access.settings(uris) | given
        jobconf |= containers.required(self.job)
        for name in ("mapreduce.job.maps", "mapreduce.job.reduces"):
            value = given.get(name, "1")
            if not value.isdigit() or not (int(value) or self.job.kind == "predict"):
                raise UsageError(f"{name} must be a whole number from 1, not {value!r}")
        variables = containers.environment(jobconf) | access.variables(uris)
        options.update(jobconf=jobconf, cmdenv=variables | options["cmdenv"])
        if self.bundle:
            python = [f"python{bundles.label(self.bundle)['python']}"]
            options["python_bin"] = options["python_bin"] or python

    def _shipped(self, bundle: str) -> str:
        """A bundle that is on the cluster's storage already is used where it lies."""
        near = split(bundle)[0] == split(self.folder.uri)[0]
        if near and staging.is_plain(bundle) and bundle.endswith(bundles.SUFFIXES):
            return bundle
        staging.copy([(bundle, copy := self.folder.path("bundle.tar.gz"))])
        return copy

    @contextmanager
    def launched(self, output: str = "") -> Iterator[tuple[str, dict[str, int]]]:
        """Gives the output folder and the counters. The scratch goes when the block ends."""
        with self:
            self._check_ready()
            self.prepare(output)
            with ExitStack() as files:
                for source in staging.streamed(self.job, self.SCHEMES):  # no task opens these
                    files.enter_context(watching(source))
                try:
                    self.run()
                except StepFailedException:
                    raise MrElmError(self.folder.as_given(self._why_failed())) from None
            self._remove_unfinished_parts()
            groups = self.counters()[0]
            hadoops = {name: count for group in groups.values() for name, count in group.items()}
            shown = {name: hadoops[name] for name in HADOOP_COUNTERS if name in hadoops}
            yield output or self.folder.path(OUTPUT), groups.get(COUNTER_GROUP, {}) | shown

    def _remove_unfinished_parts(self) -> None:
        """An attempt that Hadoop killed, such as a slow one, leaves its part's temporary file."""
        for entry in fs.walk(self.job.parquet) if self.job.parquet else ():
            if entry.uri.endswith(".tmp"):
                fs.delete(entry.uri)

    def planned(self) -> list[str]:
        """The arguments of Hadoop Streaming, for a job that is ready but is not run."""
        try:
            self.prepare()
            self._create_dir_archives()
            self._create_setup_wrapper_scripts()
            self._upload_local_files()
            return list(self._hadoop_streaming_jar_args(0))
        finally:
            self._cleanup_local_tmp()

    def _task_logs(self, application: str | None) -> Iterator[bytes]:
        """The tasks' standard error, from wherever mrjob knows to look."""
        for folders in self._stream_task_log_dirs(application_id=application):
            for path in (path for folder in folders for path in self.fs.ls(folder)):
                if posixpath.basename(path).startswith("stderr"):
                    yield b"".join(self.fs.cat(path))

    # For each runner to define.

    @classmethod
    def _plan_options(cls, plan: str) -> dict[str, Any]:
        return {}

    def uri(self, uri: str) -> str:
        """As the cluster's Hadoop spells it."""
        return uri

    def _scratch(self) -> str:
        raise NotImplementedError

    def _check_ready(self) -> None:
        """Refuse what would fail later, before any data is copied."""
        raise NotImplementedError

    def _why_failed(self) -> str:
        raise NotImplementedError

    # In the place of mrjob's own.

    @classmethod
    def _default_opts(cls) -> dict[str, Any]:
        return super()._default_opts() | {
            "bootstrap_mrjob": False,  # mr-elm brings it
            "check_input_paths": False,
            "cleanup_on_failure": ["JOB", "TMP"],
        }

    def get_hadoop_version(self) -> str:
        """It only decides how settings are spelled, which has not changed since Hadoop 2."""
        return "3.0.0"

    def _pick_error(self, log_interpretation: Any, step_type: str) -> None:
        """`_why_failed` does it."""

    def _upload_local_files(self) -> None:
        pairs = list(self._upload_mgr.path_to_uri().items())
        for kind in ("file", "archive_file"):
            for name, path in self._working_dir_mgr.name_to_path(kind).items():
                pairs.append((path, self._dest_in_wd_mirror(path, name)))
        staging.copy((path, target) for path, target in pairs if target)

    def _remove_scratch(self) -> None:
        """A fault here must hide neither the job's result nor its error."""
        try:
            if self._written:
                fs.delete_tree(self.folder.uri)
        except StorageError as error:
            log.warning(f"Scratch files may be left. {error}")
