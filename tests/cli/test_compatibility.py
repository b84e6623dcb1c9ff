"""The files, options and columns of release 0.1, which tests/compatibility/files keeps."""

import re
from pathlib import Path

import pytest
from command import CONVKIT, ROOT, SMALL, convkit, on_cpu, read_rows, run

FILES = ROOT / "tests/compatibility/files"
CASES = read_rows((FILES / "cases.csv").read_text(encoding="utf-8"))
RESULTS = read_rows((FILES / "results.csv").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", ["cases.csv", "results.csv"])
def test_every_case_is_read(name):
    result = convkit("cases", FILES / name)
    assert (result.status, result.err) == (0, "")
    assert result.columns(*CASES[0]) == [tuple(case.values()) for case in CASES]
    assert list(result.rows[0])[: len(CASES[0])] == list(CASES[0])


def test_every_result_meets_a_new_one(tmp_path):
    on_cpu("verify", FILES / "cases.csv", "-o", tmp_path / "new.csv")
    result = convkit("compare", FILES / "results.csv", tmp_path / "new.csv")
    assert (result.status, result.err) == (0, "")
    assert f", {len(RESULTS)} rows" in result.out and f"convkit: {len(CASES)} unchanged" in result.out


def test_every_time_is_read():
    result = convkit("compare", FILES / "results.csv", FILES / "results.csv")
    assert re.findall(r"geometric mean 1.000 of (\d+)", result.out) == ["6", "2"]


def test_columns_are_added_only_at_the_end():
    assert list(on_cpu("bench", SMALL, "-o", "-").rows[0])[: len(RESULTS[0])] == list(RESULTS[0])


@pytest.mark.parametrize("line", (FILES / "options.txt").read_text().splitlines(), ids=lambda line: line.split(" -")[0])
def test_every_option_remains(line):
    program, *command = line.split(" -")[0].split()
    shown = run(Path(CONVKIT).with_name(program), *command, "--help").out
    offered = re.findall(r"^  (?:(-\w), )?(--[-\w]+)", shown, re.MULTILINE)
    assert set(line.split()[1 + len(command) :]) <= {name for names in offered for name in names}
