"""An archive of mr-elm and its libraries, for nodes that have neither, nor a package index."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from platform import machine

from isal import igzip

import mr_elm
from mr_elm import fs
from mr_elm.errors import MrElmError, UsageError
from mr_elm.tasks.script import BUNDLE_LABEL

SUFFIXES = (".tar.gz", ".tgz")  # by which Hadoop knows to unpack it
GLIBC = 28  # 2.28, of RHEL 8 and Debian 10, unless a platform names another
DRIVER_ONLY = ("xgboost-cpu",)  # it fits a layer, which workers only apply


def bundle(
    output: str | os.PathLike[str],
    *,
    python_version: str | None = None,
    platform: str | None = None,
) -> str:
    """Write the archive, by default for this Python and Linux on this processor. Gives its URI.

    `platform` is a processor, such as aarch64, or a wheel's tag, such as manylinux_2_34_x86_64.
    """
    uri = fs.absolute(output)
    python = python_version or f"{sys.version_info.major}.{sys.version_info.minor}"
    if not uri.endswith(SUFFIXES):
        raise UsageError(f"{uri}: Hadoop unpacks a bundle by its name. End it in .tar.gz.")
    if not re.fullmatch(r"3\.\d+", python) or int(python[2:]) < 11:
        raise UsageError(f"python-version must be 3.11, 3.12 or a later one, not {python!r}")
    tags = _tags(platform or machine())
    with tempfile.TemporaryDirectory(prefix="mr-elm-") as folder:
        _install(folder, python, tags)
        package = Path(mr_elm.__file__).parent
        shutil.copytree(package, Path(folder, "mr_elm"), ignore=shutil.ignore_patterns("__py*"))
        about = {"release": mr_elm.__version__, "python": python, "platform": tags[0]}
        Path(folder, BUNDLE_LABEL).write_text(json.dumps(about))
        with (
            fs.writer(uri) as file,
            igzip.open(file, "wb") as packed,
            tarfile.open(fileobj=packed, mode="w|") as archive,
        ):
            for name in sorted(os.listdir(folder), key=lambda name: name != BUNDLE_LABEL):
                archive.add(Path(folder, name), name)
    return uri


def label(uri: str) -> dict[str, str]:
    """What a bundle says of itself in its first file. One of another release is refused."""
    found = {}
    with (
        fs.open_file(uri) as file,
        suppress(tarfile.TarError, ValueError),
        tarfile.open(fileobj=file, mode="r|gz") as archive,
    ):
        first = archive.next()
        if first and first.name == BUNDLE_LABEL and (content := archive.extractfile(first)):
            found = json.load(content)
    if found.get("release") != mr_elm.__version__:
        raise MrElmError(
            f"{uri} is not a bundle of mr-elm {mr_elm.__version__}. Make one with `mr-elm bundle`."
        )
    return found


def _tags(platform: str) -> list[str]:
    """pip takes a tag literally, so those of each older C library are listed too."""
    platform = {"arm64": "aarch64", "amd64": "x86_64"}.get(platform.lower(), platform)
    match = re.fullmatch(r"(?:manylinux_2_(\d+)_)?(x86_64|aarch64|ppc64le|s390x)", platform)
    if not match:
        return [platform]
    minors = range(int(match[1] or GLIBC), 16, -1)
    return [*(f"manylinux_2_{minor}_{match[2]}" for minor in minors), f"manylinux2014_{match[2]}"]


def _requirements(python: str) -> list[str]:
    """What a worker needs, as near to the versions installed here as its Python allows.

    An older Python may have no wheel of our version, but has one of an earlier version. For a
    newer Python it is the other way round.
    """
    minor = int(python.removeprefix("3."))
    bound = "<=" if minor <= sys.version_info.minor else ">="
    found = []
    for requirement in metadata.requires("mr-elm") or ():
        wanted, _, marker = requirement.partition(";")
        name = re.split(r"[^\w.-]", wanted)[0]
        if name not in DRIVER_ONLY and _applies(marker, minor):
            found.append(wanted)
            with suppress(metadata.PackageNotFoundError):
                found.append(f"{name}{bound}{metadata.version(name)}")
    return found


def _applies(marker: str, minor: int) -> bool:
    """Whether a requirement holds on a worker. pip would judge its marker by this Python."""
    if since := re.fullmatch(r" *python_version *>= *.3\.(\d+).", marker):
        return minor >= int(since[1])
    return not marker or bool(re.fullmatch(r" *extra *== *.hdfs.", marker))


def _install(folder: str, python: str, tags: list[str]) -> None:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--no-input"]
    command += ["--target", folder, "--only-binary=:all:", "--python-version", python]
    command += [*(f"--platform={tag}" for tag in tags), *_requirements(python)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        lines = [line[:300] for line in done.stderr.splitlines() if line and "[notice]" not in line]
        first = f"pip could not fetch the libraries for Python {python} on {tags[0]}:"
        last = "Check pip's index, --python-version and --platform."
        raise MrElmError("\n  ".join([first, *lines[-3:]]) + f"\n{last}")
