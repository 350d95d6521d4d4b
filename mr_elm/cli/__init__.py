"""The `mr-elm` command. Results go to standard output, and notices to standard error."""

import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from functools import partial

from mr_elm.cli.arguments import parse
from mr_elm.errors import MrElmError, UsageError, log


def main(argv: Sequence[str] | None = None) -> int:
    """Exit codes: 0 done; 1 refused or failed, with the model unchanged; 2 wrong usage."""
    command, options = parse(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    log.addHandler(handler)
    logging.getLogger("mrjob").addHandler(logging.NullHandler())
    log.setLevel(logging.WARNING if options.pop("quiet") else logging.INFO)
    if argv is None:
        _own_the_process()
    try:
        from mr_elm.cli import commands

        code = commands.run(command, **options)
        sys.stdout.flush()
        return code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (MrElmError, OSError) as error:
        print(f"mr-elm: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except MemoryError:
        print("mr-elm: error: out of memory. Use fewer nodes or --threads.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("mr-elm: interrupted", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)


def _own_the_process() -> None:
    """SIGTERM unwinds, so that scratch files go; in mrjob's forked workers it does so quietly."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    quietly = partial(signal.signal, signal.SIGTERM, lambda *_: sys.exit(1))
    os.register_at_fork(after_in_child=quietly)
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # nor is there any need to search them on the way out
