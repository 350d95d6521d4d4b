"""Lets pyiceberg read a table's metadata through `mr_elm.fs`, on every store that we read."""

from io import BytesIO
from typing import Any, NoReturn

from pyiceberg.io import FileIO, InputFile

from mr_elm import fs


class ReadOnlyIO(FileIO):
    def new_input(self, location: str) -> InputFile:
        return _Input(location)

    def new_output(self, location: str) -> NoReturn:
        raise PermissionError(f"{location}: mr-elm never writes to a table")

    def delete(self, location: Any) -> NoReturn:
        self.new_output(location)


class _Input(InputFile):
    def __len__(self) -> int:
        entry = fs.stat(self.location)
        return entry.size if entry else 0

    def exists(self) -> bool:
        return fs.stat(self.location) is not None

    def open(self, seekable: bool = True) -> Any:
        return BytesIO(fs.read(self.location))
