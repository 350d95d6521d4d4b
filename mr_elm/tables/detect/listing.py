"""DATA arguments → the files that hold the rows.

Folders hold more than data. Backups and files that describe the data are passed over, and a
folder that is still being written is refused.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from mr_elm import fs
from mr_elm.errors import DataError, log
from mr_elm.fs.uris import basename

_PARTIAL = re.compile(
    r"(?i).*\.(_COPYING_|part|partial|filepart|crdownload|download|inprogress|incomplete|gstmp)"
    r"|.*\.(csv|tsv|txt|jsonl?|parquet|orc|gz|bz2|zst)\.(?!\d+$)[0-9a-f]{8}"  # aws s3 cp
)
_TEMPORARY = re.compile(r"(?i).*\.te?mp")  # but a file that is named by itself may be called so
_JOB_MARK = re.compile(r"_temporary(_\$folder\$)?|__magic.*|\.distcp\.tmp\..*")
_BACKUP = re.compile(r"(?i)(.+?)(\.~\d+~|~|\.(?:bak|bkp|backup|orig|old|save|swp)[-_.\d]*)|#(.+)#")
_COPY = re.compile(
    r"(?i)(.+?)(?: - copy(?: \(\d+\))?|[ _]copy(?: \d+)?| ?\(\d+\)|[-_.](?:bak|backup|old))(\.\w+)"
    r"|(.+)\.(?:gz|bz2|xz|zst|lz4|zip)"
)
_SIDE_FILE = re.compile(
    r"(?i).*\.(metadata|crc|md5|md5sum|sha\d*|sha\d+sum|checksum|sig|done|ok|schema|avsc|csvt|md"
    r"|rst|ya?ml|ini|sql|py|ipynb|pdf|html?|png)"
    r"|(readme|license|licence|notice|changelog|success|(md5|sha\d+)sums|checksums)(\.txt)?"
    r"|thumbs\.db|~\$.*|.*_\$folder\$"
    r"|(.*[-_.])?(schema|metadata|datapackage|dataset_info|export(_tables)?_info.*)\.json"
)
_MANIFEST = re.compile(r"(?i).*manifest([-_]\w+)?(\.(json|csv|txt))?")
_MANIFEST_START = re.compile(rb'\s*\{\s*\n|\s*\{\s*"(entries|fileLocations)"|s3a?://[^,\s]*\s')


def data_files(patterns: Iterable[str | os.PathLike[str]]) -> list[fs.Entry]:
    given = [fs.absolute(pattern) for pattern in patterns]
    entries, named = fs.find(given), set(given)
    _refuse_unfinished(entries, named)
    if len(entries) == 1 and entries[0].uri in named:
        return entries
    uris = {entry.uri for entry in entries}
    others = {entry.uri for entry in entries if _is_no_data(entry.uri, named, uris)}
    data = [entry for entry in entries if entry.uri not in others]
    _refuse_copies([entry.uri for entry in data if entry.uri not in named], uris - others)
    if others:
        more = f" and {len(others) - 1:,} more like it" if len(others) > 1 else ""
        passed = f"{min(others)}{more}, which by its name is a backup or a side file"
        if not data:
            raise DataError(f"There is only {passed}. If it holds rows, name it by itself.")
        log.info(f"Passed over {passed}.")
    return data


def _folder(uri: str) -> str:
    return uri.rpartition("/")[0] or "/"


def _is_no_data(uri: str, named: set[str], uris: set[str]) -> bool:
    name = basename(uri)
    if backup := _BACKUP.fullmatch(name):  # a shell's * names backups too
        return uri not in named or fs.join(_folder(uri), backup[1] or backup[3]) in uris
    if _MANIFEST.fullmatch(name):  # a list of files, as Redshift and Athena write, and not cargo
        return bool(_MANIFEST_START.match(fs.read(uri, 0, 2048)))
    return bool(_SIDE_FILE.fullmatch(name))


def _refuse_copies(found: Sequence[str], uris: set[str]) -> None:
    """`day (1).csv` or `day.csv.gz` beside `day.csv` may hold the same rows, or others."""
    for uri in found:
        if copy := _COPY.fullmatch(basename(uri)):
            original = fs.join(_folder(uri), copy[3] or copy[1] + copy[2])
            if original in uris:
                raise DataError(
                    f"{uri} looks like a copy of {basename(original)}, whose rows would then count "
                    "twice. Remove one, or if both are data, name the files one by one."
                )


def _refuse_unfinished(entries: Sequence[fs.Entry], named: set[str]) -> None:
    for uri in (entry.uri for entry in entries):
        name = basename(uri)
        if _PARTIAL.fullmatch(name) or (_TEMPORARY.fullmatch(name) and uri not in named):
            raise DataError(
                f"{uri} is, by its name, still being written, or left by a copy that failed. Wait "
                "for the copy to end, or remove the file. If it is whole, rename it."
            )
    folders = sorted({folder for entry in entries for folder in _outputs(entry.uri, named)})
    with ThreadPoolExecutor(1 if all(map(fs.is_local, folders)) else 8) as pool:
        for folder, mark in zip(folders, pool.map(_job_mark, folders), strict=True):
            if mark:
                raise DataError(
                    f"{folder} is unfinished: it holds {mark}, so a job is still writing to it, or "
                    f"has failed. Wait for the job or run it again. If the rows are all there, "
                    f"remove {mark}."
                )


def _outputs(uri: str, named: set[str]) -> Iterator[str]:
    """The folders above a file that could be the output of the job that wrote it."""
    if uri in named and not re.match(r"part-|\d+_\d", basename(uri)):
        return
    yield (folder := _folder(uri))
    while "=" in basename(folder):  # a partition
        yield (folder := _folder(folder))


def _job_mark(folder: str) -> str:
    """A name in the folder that its writer removes, or answers with another, on finishing."""
    names = set(fs.names(folder))
    for name in sorted(names):
        committed = name.replace("_started_", "_committed_")  # as Databricks marks a write
        if _JOB_MARK.fullmatch(name) or (name.startswith("_started_") and committed not in names):
            return name
    return ""
