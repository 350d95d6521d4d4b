"""The `mr-elm` command. Results go to standard output, and notices to standard error."""

import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from functools import partial

from mr_elm.cli.answer import Answer, silence
from mr_elm.cli.arguments import parse
from mr_elm.errors import MrElmError, StorageError, UsageError, log


def main(argv: Sequence[str] | None = None) -> int:
    """Exit codes: 0 done; 1 refused or failed, with the model unchanged; 2 wrong usage."""
    words = sys.argv[1:] if argv is None else argv
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    answer = Answer(as_json="--json" in words)
    log.addHandler(answer)
    logging.getLogger("mrjob").addHandler(logging.NullHandler())
    if argv is None:
        _own_the_process()
    try:
        command, options = parse(words)
        log.setLevel(logging.WARNING if options.pop("quiet") else logging.INFO)
        from mr_elm.cli import commands

        return commands.run(command, answer, **options)
    except BrokenPipeError:  # whoever reads the predictions has seen enough
        silence(sys.stdout)
        return 0
    except MrElmError as error:
        answer.failure(error.kind, str(error))
        return 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        answer.failure(StorageError.kind, str(error))
        return 1
    except MemoryError:
        answer.failure("memory", "out of memory. Use fewer nodes or --threads.")
        return 1
    except KeyboardInterrupt:
        answer.failure("interrupted", "interrupted")
        return 130
    except Exception as error:
        answer.failure("internal", repr(error))
        raise
    finally:
        log.removeHandler(answer)
        answer.close()


def _own_the_process() -> None:
    """SIGTERM unwinds, so that scratch files go; in mrjob's forked workers it does so quietly."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    quietly = partial(signal.signal, signal.SIGTERM, lambda *_: sys.exit(1))
    os.register_at_fork(after_in_child=quietly)
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # nor is there any need to search them on the way out
    # OpenBLAS's idle threads would spin for a tenth of a second, on cores that have other work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # No command uses scikit-learn, but xgboost would spend most of a second loading it.
    sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]
