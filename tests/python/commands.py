"""Runs `python -m convkit` in this process, and the `convkit` command that the package carries."""

import contextlib
import csv
import io
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import convkit
from convkit.__main__ import main

COMMAND = Path(convkit.__file__).parent / "bin/convkit"


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(line for line in self.out.splitlines() if not line.startswith("#")))


def module(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
    return Result(status, out.buffer.getvalue().decode(), err.getvalue())


def command(*arguments, stdin=""):
    env = {**os.environ, "OMP_NUM_THREADS": "1"}
    done = subprocess.run([COMMAND, *map(str, arguments)], input=stdin, capture_output=True, encoding="utf-8", env=env)
    return Result(done.returncode, done.stdout, done.stderr)
