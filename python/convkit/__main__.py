"""python -m convkit: the commands that need Python's libraries."""

import argparse
import importlib.util
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from ._case_file import format_cases, printable
from ._files import InputError, write_output

SIZE = r"0*[1-9][0-9]{0,17}"


def _complain(text: object) -> None:
    print(f"convkit: {printable(str(text))}", file=sys.stderr)


def _cases(options: argparse.Namespace) -> int:
    from ._onnx import list_layers

    found = list_layers(options.model, dict(options.dim), dict(options.shape))
    if found.cases:
        write_output(options.output, format_cases(found.cases), found.files)
    for problem in found.problems:
        _complain(f"{options.model}: {problem}")
    return 2 if found.problems else 0


def _report(options: argparse.Namespace) -> int:
    from ._report.page import render
    from ._report.results import find_files, read_results

    files = find_files(options.results)
    results = read_results(files)
    for note in results.notes:
        _complain(note)
    write_output(options.output, render(results), files)
    return 0


def _dim(text: str) -> tuple[str, int]:
    found = re.fullmatch(rf"(.+)=({SIZE})", text)
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a name and a positive size, as in batch=8")
    return found[1], int(found[2])


def _shape(text: str) -> tuple[str, tuple[int, ...]]:
    found = re.fullmatch(rf"(.+)=({SIZE}(?:[xX,]{SIZE})*)", text)
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a name and positive sizes, as in image=8x3x224x224")
    return found[1], tuple(map(int, re.findall(r"\d+", found[2])))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m convkit", epilog="bench, verify, tune, compare and info belong to the `convkit` command."
    )
    commands = parser.add_subparsers(required=True, title="commands")

    purpose = "list the convolutions of an ONNX model as a case file"
    cases = commands.add_parser("cases", help=purpose, description=purpose)
    cases.set_defaults(run=_cases, library="onnx")
    cases.add_argument("model", type=Path, metavar="MODEL.onnx")
    cases.add_argument(
        "--dim", type=_dim, action="append", default=[], metavar="NAME=SIZE", help="a symbolic size; may be repeated"
    )
    cases.add_argument(
        "--shape",
        type=_shape,
        action="append",
        default=[],
        metavar="TENSOR=NxCxHxW",
        help="the shape of an input, or of a tensor whose size depends on data; may be repeated",
    )
    cases.add_argument("-o", "--output", default="-", metavar="FILE", help="default: standard output")

    purpose = "write one self-contained page from results files"
    report = commands.add_parser("report", help=purpose, description=purpose)
    report.set_defaults(run=_report, library="plotly")
    report.add_argument(
        "results", nargs="+", metavar="RESULTS", help="a file from bench or verify, a folder of them, or - for stdin"
    )
    report.add_argument(
        "-o", "--output", default="report.html", metavar="FILE", help="default: report.html; - for standard output"
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if not importlib.util.find_spec(options.library):
        _complain(f"this command needs {options.library}: pip install {options.library}")
        return 1
    try:
        status: int = options.run(options)
    except (InputError, OSError) as error:
        _complain(error)
        return 2 if isinstance(error, InputError) else 1
    return status


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly in `| head`
    sys.exit(main())
