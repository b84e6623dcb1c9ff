"""The Python names and the results file of release 0.1, which tests/compatibility/files keeps."""

import inspect
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest
from commands import module
from convkit._report.results import read_results

FILES = Path(__file__).parents[1] / "compatibility/files"


@pytest.mark.parametrize("line", (FILES / "python.txt").read_text().splitlines(), ids=lambda line: line.split()[0])
def test_a_name_and_its_parameters_remain(line):
    """A line has the name, the parameters in their order, and after a * those that go only by keyword."""
    (name, *ordered), keywords = (part.split() for part in line.partition("*")[::2])
    if ".torch." in name:
        pytest.importorskip("torch")
    found = pkgutil.resolve_name(name)
    if ordered:
        parameters = inspect.signature(found).parameters
        assert [key for key, each in parameters.items() if each.kind != each.KEYWORD_ONLY][: len(ordered)] == ordered
        assert set(keywords) <= set(parameters)


@pytest.mark.parametrize(("command", "options"), [("cases", "--dim --shape -o --output"), ("report", "-o --output")])
def test_every_option_remains(command, options):
    shown = subprocess.check_output([sys.executable, "-m", "convkit", command, "--help"], text=True)
    assert set(options.split()) <= set(shown.replace(",", " ").split())


def test_every_result_is_read():
    results = read_results([FILES / "results.csv"])
    assert (len(results.rows), results.notes) == (14, [])
    assert [row.time_us for row in results.rows[:4]] == [4.34567, 5.28492, 8.30725, None]


def test_the_report_is_written():
    pytest.importorskip("plotly")
    made = module("report", FILES / "results.csv", "-o", "-")
    assert (made.status, made.err) == (0, "") and "quantised" in made.out
