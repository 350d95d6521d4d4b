"""A job's output files → its results, refused unless they are complete."""

import json
import os
import re
from base64 import b64decode
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import numpy as np

from mr_elm import fs
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import LOW_BITS, Sums
from mr_elm.elm.tally import Counts, Tally
from mr_elm.errors import MrElmError
from mr_elm.tables.faults import BadRows
from mr_elm.tables.read.changes import changed, is_same
from mr_elm.tables.source import Place
from mr_elm.tasks.job import Job
from mr_elm.tasks.protocol import SEAL_PRIME, Record, RecordProtocol, Tile, seal
from mr_elm.tasks.results import STREAMED, Results
from mr_elm.tasks.scores import Scores
from mr_elm.tasks.workspace import Workspace


class Output:
    """The folder of part files that a job wrote, or one file of its records."""

    def __init__(self, uri: str | os.PathLike[str]) -> None:
        self.uri = fs.absolute(uri)
        self.workspace = Workspace(self.uri.rpartition("/")[0] or "/")
        entries = fs.find([uri])
        self._files = [entry.uri for entry in entries]
        self._written = max(entry.modified for entry in entries)

    def describe(self) -> tuple[dict[str, Any], Spec | None]:
        """The job's header, and its spec if it is a training job."""
        found = [(key, str(value)) for key, value in self._records(b"job")]
        header = self._header([value for key, value in found if key == "job"])
        pieces = dict(sorted(record for record in found if record[0] != "job"))
        try:
            spec = Spec.unpack(b"".join(map(b64decode, pieces.values()))) if pieces else None
        except ValueError:
            spec = None
        return header, spec if spec and spec.digest == header["spec"] else None

    def results(self, job: Job) -> Results:
        """Add up the records, and check them as a whole."""
        results, headers, balance, sealed = Results(), [], 0, False
        if job.kind in ("train", "update"):
            results.sums, results.fingerprints = (
                Sums.zero(job.spec),
                Tally() if job.ledger else None,
            )
        value: Any
        for key, value in self._records():
            name, *fields = map(unquote, key.split(","))
            balance += seal(key, value)
            try:
                if name == "seal":
                    balance, sealed = balance - value, True
                elif name == "job":
                    headers.append(value)
                elif name == "count":
                    results.findings.counts[fields[0]] += value
                elif name == "profile":
                    results.findings.add_profile(fields[0], value.digits[0])
                elif name == "bad":
                    results.findings.bad.count += value
                elif name == "example":
                    (uri, *place), cause = json.loads(value)
                    example = Place(self.workspace.as_given(uri), *place), cause
                    results.findings.bad += BadRows(0, [example])
                elif name == "scores":
                    results.scores += Scores.parse(value)
                elif name == "L" and results.fingerprints:
                    results.fingerprints.add(_counts(*map(b64decode, value.split(":"))))
                elif results.sums:
                    _add(results.sums, name, fields, value)
            except (ValueError, TypeError, IndexError, OverflowError, AttributeError):
                raise self.incomplete(f"the record {key[:40]!r} is damaged") from None
        # Without a reducer to drop the repeats, each task has named the job.
        header = self._header(list(set(headers)) if job.kind == "predict" else headers)
        parts = [uri for uri in self._files if re.search(r"/part-\d+$", uri)]
        if 0 < len(parts) < header["reducers"] or not sealed or balance % SEAL_PRIME:
            raise self.incomplete("a part file or a record is missing or damaged")
        self._check_streamed(job, results.findings.counts)
        if header["extent"] not in (None, results.findings.counts["extent"]):
            raise self.incomplete("the job did not read each of the planned files whole, and once")
        if results.sums:
            results.sums.normalise()
        return results

    def _check_streamed(self, job: Job, counts: Counter[str]) -> None:
        """A planned job's input may be replaced or removed once the job is over, but no sooner."""
        for number, source in enumerate(job.sources):
            entry = fs.stat(source.uri) if counts[f"{STREAMED}{number}"] else None
            if entry and not is_same(source, entry) and entry.modified <= self._written:
                raise changed(source.uri)

    def _header(self, headers: list[str]) -> dict[str, Any]:
        if len(headers) > 1:
            raise self.incomplete("it holds the records of more than one job")
        try:
            return dict(json.loads(headers[0]))
        except (IndexError, ValueError):
            raise self.incomplete("the record that names its job is missing") from None

    def _records(self, prefix: bytes = b"") -> Iterator[Record]:
        protocol = RecordProtocol()
        for uri in self._files:
            with fs.open_file(uri) as file:
                for number, line in enumerate(file, 1):
                    try:
                        if line.startswith(prefix):
                            yield protocol.read(line.rstrip(b"\r\n"))
                    except ValueError:
                        raise self.incomplete(f"{uri}, line {number} is not a record") from None

    def incomplete(self, cause: str) -> MrElmError:
        return MrElmError(
            f"{self.uri} is incomplete, or is not the output of one mr-elm job: {cause}. "
            "Wait for the job to succeed, or run it again."
        )


def _add(sums: Sums, name: str, fields: list[str], value: Any) -> None:
    if name == "U":
        _add_u(sums, int(fields[0]), int(fields[1]), _digits(value, len(sums.u)))
    elif name == "V":
        digits, top = _digits(value, len(sums.u))[:, 0], int(fields[0])
        sums.v[fields[1]].reshape(len(digits), -1)[:, top : top + digits.shape[1]] += digits
    elif name == "TT":
        sums.squares[int(fields[0])] += value
    elif name == "check":
        sums.check += value
    elif name == "S":
        sums.add_side({fields[0]: value.digits.ravel()})


def _digits(value: int | Tile, count: int) -> np.ndarray:
    if isinstance(value, Tile):
        return value.digits
    *low, top = (value >> LOW_BITS * place for place in range(count))
    digits = [*(digit % 2**LOW_BITS for digit in low), top]
    return np.array(digits, np.int64).reshape(count, 1, 1)


def _add_u(sums: Sums, i: int, j: int, digits: np.ndarray) -> None:
    order = sums.order
    (member, top), left = divmod(i, order), j % order
    for row in range(top, top + digits.shape[1]):
        skipped = max(row - left, 0)  # cells below the diagonal
        start = row * order - row * (row + 1) // 2 + left + skipped
        cells = digits[:, row - top, skipped:]
        sums.u[:, member, start : start + cells.shape[1]] += cells


def _counts(keys: bytes, counts: bytes = b"") -> Counts:
    found = Counts.each(np.frombuffer(keys, "<u8"))
    return found._replace(counts=np.frombuffer(counts, "<i8")) if counts else found
