"""Hadoop's own configuration files: core-site.xml, hdfs-site.xml and those that they include."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

_INCLUDE = "{http://www.w3.org/2001/XInclude}include"


def folder() -> str:
    return os.environ.get("HADOOP_CONF_DIR") or f"{os.environ.get('HADOOP_HOME')}/etc/hadoop"


def settings() -> dict[str, str]:
    """Each property's value. A file that is missing or unreadable adds none."""
    return _settings(folder())


def default_file_system() -> str:
    """Its URI, or nothing if this machine has no core-site.xml."""
    if not os.path.exists(f"{folder()}/core-site.xml"):
        return ""
    return settings().get("fs.defaultFS") or settings().get("fs.default.name") or "file:///"


@lru_cache
def _settings(conf_dir: str) -> dict[str, str]:
    files = (Path(conf_dir, name) for name in ("core-site.xml", "hdfs-site.xml"))
    return {name: value for file in files for name, value in _properties(file)}


def _properties(file: Path) -> Iterator[tuple[str, str]]:
    try:
        site = ElementTree.parse(file)
    except (OSError, ElementTree.ParseError):
        return
    for element in site.iter():
        if element.tag == _INCLUDE:
            yield from _properties(file.parent / element.get("href", ""))
        elif element.tag == "property" and (value := element.findtext("value", "").strip()):
            yield element.findtext("name", "").strip(), value
