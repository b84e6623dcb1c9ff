"""What the commands of `python -m convkit` share: their errors and their output."""

import sys
from collections.abc import Iterable
from pathlib import Path


class InputError(Exception):
    """Bad usage or input. The text names the cause."""


def write_output(destination: str, text: str, inputs: Iterable[Path]) -> None:
    """To a file that is none of `inputs`, or for `-` to standard output."""
    data = text.encode(errors="backslashreplace")
    if destination == "-":
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    path = Path(destination)
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{destination} is an input; give -o another file")
    try:
        path.write_bytes(data)
    except OSError as error:
        raise OSError(f"cannot write {destination}: {error.strerror}") from error
