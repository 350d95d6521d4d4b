"""Write a file to HDFS's data nodes, even if one of them has just died.

A name node takes about ten minutes to notice a dead data node, and until then it goes on choosing
that node for new files. Hadoop's own client would ask for another, but hdfs-native fails, or never
returns from `hsync`. So we write the file again, to a single node, and let HDFS make the copies.
"""

import shutil
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import IO, Any

from mr_elm.errors import log

NOTICE_SECONDS = 660  # by which time a name node with Hadoop's defaults has noticed
SYNC_SECONDS = 10  # before a write to several nodes is given up
QUICK_ATTEMPTS, PAUSE_SECONDS = 5, 3


def write(client: Any, path: str, data: IO[bytes]) -> None:
    """Replace the file with `data`, and wait until that is on a disk."""
    from hdfs_native import WriteOptions

    file = client.create(path, WriteOptions(overwrite=True))
    if not _fault_in_sending(data, file, SYNC_SECONDS):
        return
    copies = client.get_file_info(path).replication
    deadline, attempts = time.monotonic() + NOTICE_SECONDS, 0
    single = WriteOptions(overwrite=True, replication=1)
    while fault := _fault_in_sending(data, client.create(path, single), None):
        attempts += 1
        if time.monotonic() > deadline:
            raise RuntimeError(f"no data node could be reached ({fault})")
        if attempts == QUICK_ATTEMPTS:
            log.warning(f"A data node does not answer. Trying to write {path} for 11 minutes.")
        if attempts >= QUICK_ATTEMPTS:
            time.sleep(PAUSE_SECONDS)
    client.set_replication(path, copies)


def _fault_in_sending(data: IO[bytes], file: Any, seconds: float | None) -> str:
    """What went wrong between here and the data nodes, if anything. Other errors are raised."""
    try:
        data.seek(0)
        shutil.copyfileobj(data, file, 2**22)
        _sync(file, seconds)
        file.close()
    except (OSError, RuntimeError) as error:
        with suppress(OSError, RuntimeError):
            file.close()
        if type(error) in (OSError, TimeoutError) or "DataTransferError" in str(error):
            return repr(error)
        raise
    return ""


def _sync(file: Any, seconds: float | None) -> None:
    """In a thread that can be left behind, which those of an executor cannot."""
    done: Future[None] = Future()

    def sync() -> None:
        try:
            done.set_result(file.hsync())
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=sync, daemon=True).start()
    try:
        done.result(seconds)
    except RuntimeError as error:
        if "erasure-coded" not in str(error):  # such a file relies on its parity blocks instead
            raise
