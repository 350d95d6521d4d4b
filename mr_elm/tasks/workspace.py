"""The folder that holds a cluster job's files: a runner's scratch, or a plan."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from mr_elm import fs
from mr_elm.errors import MrElmError, StorageError
from mr_elm.tables.source import Source
from mr_elm.tasks.job import Job

JOB_FILE, ORIGINS_FILE, OUTPUT = "job.bin", "origins.json", "output"


@dataclass
class Workspace:
    uri: str

    def path(self, *names: str) -> str:
        return fs.join(self.uri, *names)

    def write(self, name: str, data: bytes) -> str:
        with fs.writer(self.path(name)) as stream:
            stream.write(data)
        return self.path(name)

    def staged(self, number: int) -> str:
        """Where the copy of a file goes, if the nodes cannot reach the file itself."""
        return self.path("data", f"{number:06}.staged")

    @cached_property
    def _origins(self) -> list[str]:
        with suppress(StorageError, ValueError):
            return list(json.loads(fs.read(self.path(ORIGINS_FILE))))
        return []

    def as_given(self, text: str) -> str:
        """The text with the user's name in the place of each copy's."""

        def origin(match: re.Match[str]) -> str:
            number = int(match[1])
            return self._origins[number] if number < len(self._origins) else match[0]

        return re.sub(r"\w+://[^\s'\"]+/data/(\d{6,})\.staged", origin, text)

    def sources(self, token: str) -> list[Source]:
        """The files that the job with this token read, if this is its folder."""
        with suppress(MrElmError, ValueError):
            job = Job.unpack(fs.read(self.path(JOB_FILE)))
            if job.token == token:
                return job.sources
        return []
