"""Which name node holds an ``hdfs://`` or ``viewfs://`` URI, and under which path.

An address is ``host:port``, or the name of a *name service*: several name nodes, one of them
active, which Hadoop's configuration lists.
"""

import os
import socket
from contextlib import suppress
from functools import lru_cache

from mr_elm.errors import StorageError
from mr_elm.fs import hadoop_conf
from mr_elm.fs.uris import split

DEFAULT_PORT = 8020


def resolve(uri: str) -> tuple[str, str]:
    """The name node's address, and the file's path there."""
    scheme, host, path = split(uri)
    default_scheme, default_host, _ = split(hadoop_conf.default_file_system())
    if not host and scheme == default_scheme:
        host = default_host
    if scheme == "viewfs":
        return resolve(_mounted(uri, host or "default", path))
    if not host:
        raise StorageError(
            f"{uri}: Hadoop's default file system is not known to be HDFS. "
            "Set HADOOP_CONF_DIR, or name the name node, as in hdfs://host:8020/path."
        )
    if ":" not in host and f"dfs.ha.namenodes.{host}" not in hadoop_conf.settings():
        host = f"{host}:{DEFAULT_PORT}"
    return host, path or "/"


def is_name_service(address: str) -> bool:
    return ":" not in address


@lru_cache
def numeric(address: str) -> str:
    """The address with the host's IP number, which is the same for each of the host's names."""
    if not is_name_service(address):
        host, _, port = address.rpartition(":")
        with suppress(OSError):
            return f"{socket.gethostbyname(host)}:{port}"
    return address


def as_in_tokens(address: str) -> str:
    """The address as this process's delegation tokens spell it, if it has any.

    Under Kerberos a task logs in with a token that Hadoop has labelled with the name node's
    address. hdfs-native uses the token only if it is given the very same spelling.
    """
    if "HADOOP_TOKEN_FILE_LOCATION" not in os.environ:
        return address
    by_number = hadoop_conf.settings().get("hadoop.security.token.service.use_ip", "true")
    return numeric(address) if by_number.lower() == "true" else address


def _mounted(uri: str, table: str, path: str) -> str:
    """The HDFS URI to which a mount table of ViewFS leads."""
    settings, prefix = hadoop_conf.settings(), f"fs.viewfs.mounttable.{table}"
    mount = path
    while mount and f"{prefix}.link.{mount}" not in settings:
        mount = mount.rpartition("/")[0]
    link = f"link.{mount}" if mount else "linkFallback"
    target = settings.get(f"{prefix}.{link}", "")
    if split(target)[0] != "hdfs":
        raise StorageError(
            f"{uri}: the mount table {table!r} does not lead from this path to HDFS. "
            "Check HADOOP_CONF_DIR, and name a path below one of the table's links."
        )
    return target.rstrip("/") + path.removeprefix(mount)
