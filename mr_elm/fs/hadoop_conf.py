"""Hadoop's own configuration files, such as core-site.xml."""

import os
from contextlib import suppress
from xml.etree import ElementTree


def folder() -> str:
    return os.environ.get("HADOOP_CONF_DIR") or f"{os.environ.get('HADOOP_HOME')}/etc/hadoop"


def setting(file: str, name: str) -> str:
    """A property's value in one of the files. Empty if either is missing."""
    with suppress(OSError, ElementTree.ParseError):
        site = ElementTree.parse(f"{folder()}/{file}")
        return site.findtext(f"property[name='{name}']/value", "").strip()
    return ""


def default_file_system() -> str:
    """Its URI, or nothing if this machine has no core-site.xml."""
    if not os.path.exists(f"{folder()}/core-site.xml"):
        return ""
    old_name = setting("core-site.xml", "fs.default.name")
    return setting("core-site.xml", "fs.defaultFS") or old_name or "file:///"
