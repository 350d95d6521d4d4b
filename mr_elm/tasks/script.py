"""The script that Hadoop starts on a node: task.py MRJOB_ARGUMENTS... MODULE

It is shipped by itself, and any Python 3 can run it, so that it can say what the node lacks.
"""

import json
import os
import platform
import runpy
import sys

ERROR_MARK = "mr-elm: error: "
BUNDLE = "mr-elm-bundle"  # the folder into which Hadoop unpacks one
BUNDLE_LABEL = "bundle.json"
_SUBMITTER = "mapreduce_job_user_name"


def last_words(message: str) -> str:
    """Further lines are indented, so that the message's end can be found in a log."""
    return ERROR_MARK + message.replace("\n", "\n  ")


def _use_bundle() -> None:
    with open(os.path.join(BUNDLE, BUNDLE_LABEL)) as file:
        label = json.load(file)
    python, machine = ".".join(platform.python_version_tuple()[:2]), platform.machine()
    if label["python"] != python or not label["platform"].endswith(machine):
        sys.exit(
            last_words(
                f"The bundle is for Python {label['python']} on {label['platform']}, but "
                f"{platform.node()} runs Python {python} on {machine}. Name another --python-bin, "
                "or make a bundle with other --python-version and --platform."
            )
        )
    sys.path.insert(0, os.path.abspath(BUNDLE))


def main() -> None:
    if os.path.isdir(BUNDLE):
        _use_bundle()
    if _SUBMITTER in os.environ:  # the process itself may belong to YARN's account
        os.environ.setdefault("HADOOP_USER_NAME", os.environ[_SUBMITTER])
    try:
        runpy.run_module(sys.argv.pop(), run_name="__main__", alter_sys=True)
    except ImportError as error:
        sys.exit(
            last_words(
                f"{sys.executable} on {platform.node()} cannot run the job: {error}. Send mr-elm "
                "with `mr-elm bundle` and --bundle, or name a Python that has it with --python-bin."
            )
        )


if __name__ == "__main__":
    main()
