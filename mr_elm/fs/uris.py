"""URIs as plain strings. A name is never percent-decoded: ``?``, ``#`` and ``%`` are letters."""

import os
import re

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*)://|(file|hdfs|viewfs):(?=/)", re.IGNORECASE)


def split(uri: str | os.PathLike) -> tuple[str, str, str]:
    """The scheme, the host or bucket, and the path. A local file has only a path."""
    text = os.fspath(uri)
    match = _SCHEME.match(text)
    if not match:
        return "", "", text
    scheme, rest = (match[1] or match[2]).lower(), text[match.end() :]
    if scheme == "file":
        return "", "", re.sub("^localhost/", "/", rest)
    host, slash, path = rest.partition("/")
    return scheme, host, slash + path


def is_local(uri: str | os.PathLike) -> bool:
    """Whether the URI is on this machine's own file system."""
    return not split(uri)[0]


def absolute(uri: str | os.PathLike) -> str:
    """An absolute plain path if local, else the URI. Only a root without a host ends in ``/``."""
    scheme, host, path = split(uri)
    if not scheme:
        # The parent of a symbolic link is its target's parent, which abspath cannot know.
        above, dots, below = f"{path}/".rpartition("/../")
        return os.path.abspath(f"{os.path.realpath(above + dots)}/{below}" if dots else path)
    if scheme in ("hdfs", "viewfs") and path:
        path = os.path.normpath("/" + path.lstrip("/"))
    return f"{scheme}://{host + path.rstrip('/') or '/'}"


def join(uri: str | os.PathLike, *names: str) -> str:
    """The URI of ``names`` below a folder."""
    joined = os.fspath(uri)
    for name in names:
        joined += name if joined.endswith("/") or not joined else "/" + name
    return joined


def basename(uri: str) -> str:
    """The last name of an absolute URI."""
    return uri.rpartition("/")[2]


def is_hidden(name: str) -> bool:
    """Whether Hadoop takes this name for bookkeeping, like ``_SUCCESS`` or ``.part-0.crc``."""
    return name.startswith(("_", "."))


def temporary_beside(uri: str) -> str:
    """A unique hidden name in the same folder."""
    return f"{uri.rpartition('/')[0]}/.{os.urandom(12).hex()}.tmp"
