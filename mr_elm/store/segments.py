"""One file of the ledger: sorted fingerprints in checksummed pages, behind an index."""

from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import numpy as np
from isal.isal_zlib import crc32

from mr_elm import fs
from mr_elm.elm.tally import Counts
from mr_elm.errors import DamagedError
from mr_elm.store.folder import Draft, Folder
from mr_elm.store.manifest import Segment

PAGE = 512  # entries
INDEX = np.dtype([("first", "<u8"), ("crc", "<u4")])
LOCAL_GAP, REMOTE_GAP = 2, 32  # unwanted pages that are cheaper to read than to step over


def _page_type(width: int) -> np.dtype:
    return np.dtype([("keys", "<u8", PAGE), *([("counts", f"<i{width}", PAGE)] if width else [])])


def write(draft: Draft, batch: Counts) -> Segment:
    entries, peak = len(batch.keys), int(np.abs(batch.counts).max())
    width = 0 if batch.plain else next(w for w in (1, 2, 4, 8) if peak < 2 ** (8 * w - 1))
    pages = np.zeros(-(-entries // PAGE), _page_type(width))
    for name, values in zip(pages.dtype.names or (), batch, strict=False):
        pages[name] = np.pad(values, (0, -entries % PAGE)).reshape(-1, PAGE)
    raw = pages.view(np.uint8).reshape(len(pages), -1)
    index = np.empty(len(pages), INDEX)
    index["first"], index["crc"] = batch.keys[::PAGE], [crc32(page) for page in raw]
    file = draft.write("ledger", [index.tobytes(), raw.reshape(-1).data], hashed=1)
    return Segment(*file, int(batch.keys[0]), int(batch.keys[-1]), entries, width)


def read(folder: Folder, segment: Segment, keys: np.ndarray | None = None) -> Counts:
    """All of a segment, or only the pages that could hold `keys`, which lie in its range."""
    uri, total = folder.path(segment.name), -(-segment.entries // PAGE)
    head = folder.read_range(uri, 0, total * INDEX.itemsize)
    if sha256(head).hexdigest() != segment.sha256:
        raise DamagedError(uri, "does not match its checksum")
    index, page_type = np.frombuffer(head, INDEX), _page_type(segment.width)
    spans = [(0, total)]
    if keys is not None:
        wanted = np.searchsorted(index["first"], keys, "right") - 1
        gap = LOCAL_GAP if fs.is_local(uri) else REMOTE_GAP
        breaks = np.flatnonzero(np.diff(wanted) > gap + 1)
        starts, ends = wanted[np.r_[0, breaks + 1]], wanted[np.r_[breaks, -1]] + 1
        spans = list(zip(starts.tolist(), ends.tolist(), strict=True))
    data = memoryview(_fetch(uri, len(head), page_type.itemsize, spans))
    numbers = [number for start, end in spans for number in range(start, end)]
    size = page_type.itemsize
    if [crc32(data[i : i + size]) for i in range(0, len(data), size)] != index["crc"][
        numbers
    ].tolist():
        raise DamagedError(uri, "does not match its checksum")
    pages = np.frombuffer(data, page_type)
    count = len(pages) * PAGE - (-segment.entries % PAGE if numbers[-1] == total - 1 else 0)
    found = Counts.each(pages["keys"].reshape(-1)[:count])
    if segment.width:
        return found._replace(counts=pages["counts"].reshape(-1)[:count].astype(np.int64))
    return found


def _fetch(uri: str, offset: int, size: int, spans: list[tuple[int, int]]) -> bytes:
    def fetch(span: tuple[int, int]) -> bytes:
        return Folder.read_range(uri, offset + span[0] * size, (span[1] - span[0]) * size)

    if fs.is_local(uri) or len(spans) == 1:
        return b"".join(map(fetch, spans))
    with ThreadPoolExecutor(8) as pool:
        return b"".join(pool.map(fetch, spans))
