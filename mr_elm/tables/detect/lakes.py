"""Folders whose files are not simply the rows of their table."""

import re
from collections.abc import Sequence

from mr_elm import fs
from mr_elm.errors import DataError, log
from mr_elm.tables.source import Source

LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def check_folders(folders: Sequence[str], sources: Sequence[Source]) -> None:
    """`folders` are the DATA arguments; those that are files or globs have nothing below them."""
    for folder in folders:
        below = [source for source in sources if source.uri.startswith(f"{folder}/")]
        if any(source.layout.format == "parquet" for source in below):
            for name, kind in LOGS.items():
                if fs.walk(fs.join(folder, name)):
                    raise DataError(
                        f"{folder} is a {kind} table, whose folder also holds rows that were "
                        "deleted or rewritten. Export a snapshot as Parquet or CSV, and pass that."
                    )
        parts = (re.search(r"/([^/=]+)=[^/]*/", source.uri[len(folder) :]) for source in below)
        if partition := next(filter(None, parts), None):
            log.info(
                f"{folder} is partitioned by {partition[1]!r}. "
                "Only the columns inside the files are read."
            )
