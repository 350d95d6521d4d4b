"""A job's output files → its results, refused unless they are complete."""

import json
import os
import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

import numpy as np

from mr_elm import fs
from mr_elm.elm.spec import Spec
from mr_elm.elm.sums import LOW_BITS, Sums
from mr_elm.elm.tally import Counts, Tally
from mr_elm.errors import MrElmError
from mr_elm.jobs.scoring import Scores
from mr_elm.jobs.summing import Totals
from mr_elm.tables.faults import BadRows
from mr_elm.tables.source import Place
from mr_elm.tasks.census import Census
from mr_elm.tasks.protocol import SEAL_PRIME, Record, RecordProtocol, Tile, seal
from mr_elm.tasks.workspace import JobFolder


class Output:
    """The folder of part files that a job wrote, or one file of its records."""

    def __init__(self, uri: str | os.PathLike[str]) -> None:
        self.uri = fs.absolute(uri)
        self.folder = JobFolder(self.uri.rpartition("/")[0] or "/")
        self._files = [entry.uri for entry in fs.find([uri])]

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

    def totals(self, spec: Spec, ledger: bool) -> Totals:
        sums, prints = Sums.zero(spec), Tally()

        def take(name: str, fields: list[str], value: Any) -> None:
            if name == "U":
                _add_u(sums, int(fields[0]), int(fields[1]), _digits(value, len(sums.u)))
            elif name == "V":
                digits, top = _digits(value, len(sums.u))[:, 0], int(fields[0])
                column = sums.column(unquote(fields[1])).reshape(len(digits), -1)
                column[:, top : top + digits.shape[1]] += digits
            elif name == "TT":
                sums.squares[int(fields[0])] = sums.squares.get(int(fields[0]), 0) + value
            elif name == "check":
                sums.check += value
            elif name == "buckets":
                sums.buckets += value.digits.ravel()
            elif name == "L":
                prints.add(_counts(*map(b64decode, value.split(":"))))

        census = self._read(take)
        return Totals(sums.normalise(), prints if ledger else None, census)

    def scores(self) -> tuple[Scores, Census]:
        scores = Scores()

        def take(name: str, fields: list[str], value: Any) -> None:
            nonlocal scores
            scores += Scores.parse(value)

        census = self._read(take)
        return scores, census

    def _read(self, take: Callable[[str, list[str], Any], None]) -> Census:
        """Pass each record that is particular to the job to `take`, and check the whole."""
        census, headers, balance, sealed = Census(), [], 0, False
        value: Any
        for key, value in self._records():
            name, *fields = key.split(",")
            balance += seal(key, value)
            try:
                if name == "seal":
                    balance, sealed = balance - value, True
                elif name == "job":
                    headers.append(value)
                elif name == "count":
                    census.counts[unquote(fields[0])] += value
                elif name == "bad":
                    census.bad.count += value
                elif name == "example":
                    (uri, *place), cause = json.loads(value)
                    census.bad += BadRows(0, [(Place(self.folder.as_given(uri), *place), cause)])
                elif name != "job spec":
                    take(name, fields, value)
            except (ValueError, TypeError, IndexError, OverflowError):
                raise self.incomplete(f"the record {key[:40]!r} is damaged") from None
        header = self._header(headers)
        parts = [uri for uri in self._files if re.search(r"/part-\d+$", uri)]
        if 0 < len(parts) < header["reducers"] or not sealed or balance % SEAL_PRIME:
            raise self.incomplete("a part file or a record is missing or damaged")
        if header["extent"] not in (None, census.counts["extent"]):
            raise self.incomplete("the job did not read each of the planned files whole, and once")
        return census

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


def _digits(value: int | Tile, count: int) -> np.ndarray:
    if isinstance(value, Tile):
        return value.digits
    digits = divmod(value, 2**LOW_BITS)[::-1] if count == 2 else (value,)
    return np.array(digits, np.int64).reshape(count, 1, 1)


def _add_u(sums: Sums, i: int, j: int, digits: np.ndarray) -> None:
    side = sums.side
    (member, top), left = divmod(i, side), j % side
    for row in range(top, top + digits.shape[1]):
        skipped = max(row - left, 0)  # cells below the diagonal
        start = row * side - row * (row + 1) // 2 + left + skipped
        cells = digits[:, row - top, skipped:]
        sums.u[:, member, start : start + cells.shape[1]] += cells


def _counts(keys: bytes, counts: bytes = b"") -> Counts:
    found = Counts.each(np.frombuffer(keys, "<u8"))
    return found._replace(counts=np.frombuffer(counts, "<i8")) if counts else found
