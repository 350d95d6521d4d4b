"""The command line's grammar. Options have the names of the Python functions' keywords."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from mr_elm import __version__
from mr_elm.errors import UsageError
from mr_elm.runners.running import RUNNERS

DATA = "a file, folder, glob, or Delta Lake or Iceberg table, on disk, hdfs:// or s3://"
COMMANDS = {
    "train": "make a model from a table",
    "update": "insert, expire and correct rows, reading only those",
    "sync": "bring a model to the present state of the table that it follows",
    "refresh": "train again on the present rows, with a new hidden layer, as the next version",
    "predict": "write a prediction for each row",
    "evaluate": "measure a model on labelled rows",
    "export": "write a model as an ONNX file, which predicts from the raw columns",
    "verify": "exit 0 if the model's sums are exactly those of these rows, else 1",
    "info": "describe a model",
    "history": "list a model's versions",
    "tune": "choose the ridge and the number of nodes from the stored sums",
    "rollback": "make a new version equal to an old one",
    "prune": "remove old versions and orphaned files",
    "merge": "commit the output of a planned job",
    "bundle": "pack mr-elm and its libraries for a cluster's nodes",
}
LEARN = ("train", "update", "sync", "refresh")
READ_DATA = (*LEARN, "predict", "evaluate", "verify")
REMEMBER = ("sync", "refresh", "verify")  # they use the table and the options of `train`


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Wrong usage is reported as any other failure is, so that --json covers it."""
        self.print_usage(sys.stderr)
        raise UsageError(message)


def parse(argv: Sequence[str]) -> tuple[str, dict[str, Any]]:
    parser = _Parser(
        prog="mr-elm", description="Extreme learning machines by MapReduce, with exact updates."
    )
    parser.add_argument("--version", action="version", version=f"mr-elm {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {
        name: commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        for name, text in COMMANDS.items()
    }
    if not argv or argv[0] not in parsers:
        parser.parse_args(argv)
        parser.error("the command must come first")
    command, rest = argv[0], list(argv[1:])
    _declare(command, parsers[command])
    if command in READ_DATA and _names_mrjob(rest):
        _pass_to_mrjob(parsers[command])
    return command, vars(parsers[command].parse_intermixed_args(rest))


def _declare(command: str, parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    if command != "bundle":
        add("--model", required=True, metavar="URI", help="the model's folder")
    add("-q", "--quiet", action="store_true", help="print no notices but warnings")
    add("--json", action="store_true", dest="as_json", help="print one JSON object")
    if command in ("train", "predict", "evaluate"):
        add("data", nargs="+", metavar="DATA", help=DATA)
    if command in REMEMBER:
        add("data", nargs="*", metavar="DATA", help="(default: the table that the model follows)")
    if command in READ_DATA and command != "sync":
        add("--where", metavar="SQL", help="keep the rows for which this condition is true")
        add("--window", metavar="COL=30d", help="keep the rows of the last 30 days, by that column")
    if command in READ_DATA:
        add("--until", metavar="DATE", help="the window's last day, as 2026-01-31")
    if command in ("predict", "evaluate", "export", "verify", "info"):
        add("--version", type=int, metavar="N", help="use this version, not the latest")
    if command in ("predict", "evaluate", "export"):
        add("--balanced", action="store_true", help="treat all classes as equally common")
        chosen = "choose the rarer of two classes, or set a label, from this probability"
        add("--threshold", type=float, metavar="P", help=chosen)
    if command in ("update", "sync", "merge"):
        add("--accept-drift", action="store_true", help="learn rows even if a column looks broken")
    if command in _OWN:
        _OWN[command](add)
    if command in READ_DATA:
        _reading(parser.add_argument_group("reading files (each is detected unless given)"))
        _running(
            parser.add_argument_group("running (runners of mrjob also take its options)"), command
        )
    if command in REMEMBER:  # a switch that is not given must not overrule the remembered one
        switches = {action.dest for action in parser._actions if action.nargs == 0}
        parser.set_defaults(**dict.fromkeys(switches & {"quotes", "multiline", "ledger"}))


def _ridge(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither auto nor a number") from None


def _train(add: Any) -> None:
    column = {"action": "append", "metavar": "COL"}
    add("--target", **column, help="a name, or a position from 1 (default: the last column)")
    add("--task", choices=("classify", "regress"), help="(default: as the target shows)")
    add("--weight", metavar="COL", help="a column that says how much each row counts")
    add("--ignore", **column, help="leave a column out")
    add("--numeric", **column, help="use a column as numbers")
    add("--categorical", **column, help="use a column as categories")
    add(
        "--layer",
        choices=("auto", "fitted", "random"),
        help="(default: fitted, or random for a small table)",
    )
    add("--hidden", type=int, metavar="N", help="nodes of a random layer; a fitted one's limit")
    kinds = "sigmoid, tanh, sine, hardlim, relu, linear or rbf, or several joined by commas"
    add("--nodes", metavar="KIND", help=kinds)
    add("--members", type=int, metavar="P", help="networks whose outputs are averaged")
    add("--ridge", type=_ridge, metavar="auto|X", help="the penalty on weights (default: auto)")
    add("--precision", choices=("auto", "narrow", "wide"), help="of the hidden values")
    add("--seed", type=int, metavar="N", help="of the hidden layer (default: 0)")
    add("--like", metavar="URI", help="reuse that model's columns, scales and hidden layer")
    add("--no-ledger", action="store_false", dest="ledger", help="do not check removals")


def _update(add: Any) -> None:
    files = {"action": "extend", "nargs": "+", "default": [], "metavar": "DATA"}
    add("--insert", **files, help=f"new rows: {DATA}")
    add("--expire", **files, help="rows to remove, as they were learned")
    add("--correct", **files, help="rows as they were learned, plus new_COL for what changes")
    add("--changes", **files, help="a change feed, whose rows are marked as inserted or deleted")
    add("--empty-new", choices=("keep", "missing"), help="what an empty new_COL cell means")
    add("--accept-gap", action="store_true", help="apply a feed even if it skips commits")
    add("--id", metavar="NAME", help="names this delta, so that a retry applies it once")


def _predict(add: Any) -> None:
    add("--output", metavar="PATH", help="a .csv or .parquet file; on a cluster, a new folder")
    add("--keep", action="append", metavar="COL", help="copy a column through")
    add("--proba", action="store_true", help="add each class's probability")
    bounds = "add lower and upper, which hold this share of the true numbers, such as 0.9"
    add("--interval", type=float, metavar="SHARE", help=bounds)
    add("--raw", action="store_true", help="do not guard text that a spreadsheet would run")


def _evaluate(add: Any) -> None:
    add("--report", metavar="FILE.html", help="also write a page, with the importance")
    add("--importance", action="store_true", help="rank the columns by shuffling each")


def _export(add: Any) -> None:
    add("--output", required=True, metavar="FILE.onnx", help="on disk, hdfs:// or s3://")


def _tune(add: Any) -> None:
    add("--hidden", type=int, metavar="N", help="use exactly this many of the nodes")
    add("--ridge", type=_ridge, metavar="auto|X", help="use this ridge; auto follows each update")


def _bundle(add: Any) -> None:
    add("output", metavar="OUT.tar.gz", help="on disk, hdfs:// or s3://")
    add("--python-version", metavar="3.X", help="the nodes' Python (default: this one)")
    add("--platform", metavar="TAG", help="x86_64, aarch64 or a wheel's tag (default: as here)")


_OWN = {
    "bundle": _bundle,
    "train": _train,
    "refresh": _train,
    "update": _update,
    "predict": _predict,
    "tune": _tune,
    "evaluate": _evaluate,
    "export": _export,
    "rollback": lambda add: add("version", type=int, metavar="VERSION"),
    "prune": lambda add: add("--keep", type=int, default=1, metavar="N", help="(default: 1)"),
    "merge": lambda add: add("output", metavar="OUTPUT", help="the job's output folder"),
}


def _reading(group: Any) -> None:
    add = group.add_argument
    add("--encoding", metavar="NAME", help="(default: utf-8)")
    add("--separator", metavar="CHAR", help="a character, tab, whitespace or hive")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--header", action=argparse.BooleanOptionalAction, help="whether names come first")
    add("--no-quotes", action="store_false", dest="quotes", help="quotes are plain characters")
    add("--first-index", type=int, metavar="0|1", help="of a LIBSVM file's features")
    escape = "a backslash protects the next character"
    add("--escape", action=argparse.BooleanOptionalAction, help=escape)
    add("--multiline", action="store_true", help="quoted cells hold line breaks")
    add("--null", action="append", metavar="TEXT", help="one more text that means missing")
    add("--case", choices=("fold", "keep"), help="whether yes and YES are one value or two")
    add("--date-order", choices=("dmy", "mdy"), help="of dates such as 01/02/2024")
    add("--max-bad-rows", type=int, metavar="N", help="skip up to N bad rows (default: 0)")


def _running(group: Any, command: str) -> None:
    add = group.add_argument
    add("-r", "--runner", choices=RUNNERS, help="(default: embedded, on this machine's cores)")
    add("--threads", type=int, metavar="N", help="of the embedded runner (default: all cores)")
    add("--bundle", metavar="ARCHIVE", help="from `mr-elm bundle`, for nodes without mr-elm")
    if command in LEARN:
        add("--plan", metavar="DIR", help="prepare the job there, and print its command or steps")
    if command in (*LEARN, "verify"):
        add("--tile", type=int, metavar="N", help="rows and columns of U in a shuffle record")


def _names_mrjob(argv: list[str]) -> bool:
    peek = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    peek.add_argument("-r", "--runner", nargs="?")
    peek.add_argument("--plan", nargs="?")
    found = peek.parse_known_args(argv)[0]
    return found.runner in RUNNERS[1:] or bool(found.plan)


class _Forward(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, switch: str | None = None) -> None:
        word = f"{switch}={values}" if isinstance(values, str) else switch
        namespace.mrjob_args = [*(namespace.mrjob_args or ()), word]


def _pass_to_mrjob(parser: argparse.ArgumentParser) -> None:
    from mrjob.job import MRJob

    not_for_users = {"output_dir", "cat_output", "step_num", "run_mapper", "run_reducer"}
    for action in MRJob([]).arg_parser._actions:
        switches = [s for s in action.option_strings if s not in parser._option_string_actions]
        if switches and action.dest not in not_for_users:
            nargs = 0 if action.nargs == 0 else None
            parser.add_argument(
                *switches, action=_Forward, nargs=nargs, dest="mrjob_args", help=argparse.SUPPRESS
            )
