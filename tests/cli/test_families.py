"""Families side by side, beside the peer in namesakes.c."""

import re
import statistics

import pytest
from command import FAMILIES, SMALL, convkit, needs_onednn, on_cpu, read_rows, with_fault

CASES = [f"name=c{c},n=1,c={c},k=16,input=12x12,filter=3x3,stride={stride}" for c, stride in ((8, 1), (32, 1), (16, 2))]


@pytest.fixture(name="run", scope="module")
def fixture_run(tmp_path_factory):
    path = tmp_path_factory.mktemp("families") / "rows.csv"
    result = on_cpu("bench", *CASES, "--algo", "all,tuned", "--peer", "onednn", "-o", path, env=with_fault("namesakes"))
    assert result.status == 0
    return result.out, read_rows(path.read_text())


def times(rows, library, algorithm):
    """By case. The algorithm `fastest` stands for all."""
    found = {}
    for row in rows:
        if row["library"] == library and algorithm in (row["algorithm"], "fastest") and row["time_us"]:
            found[row["name"]] = min(float(row["time_us"]), found.get(row["name"], float("inf")))
    return found


def test_peer_has_a_row_for_each_namesake(run):
    theirs = [row for row in run[1] if (row["name"], row["library"]) == ("c8", "onednn")]
    assert [row["algorithm"] for row in theirs] == [name for name in FAMILIES if name != "gemm"] + ["tuned"]
    assert [row["algorithm"] for row in theirs if row["status"] != "ok"] == ["direct", "fft_tiling"]
    assert all(row["recipe"] == f"stand-in {row['algorithm']}" for row in theirs[:-1] if row["status"] == "ok")


@pytest.mark.parametrize("algorithm", ["implicit_gemm", "fft", "winograd", "tuned", "fastest"])
def test_summary_covers_the_cases_that_both_ran(run, algorithm):
    text, rows = run
    ours, theirs = times(rows, "convkit", algorithm), times(rows, "onednn", algorithm)
    ratios = {name: theirs[name] / ours[name] for name in ours.keys() & theirs.keys()}
    cells = re.search(rf"^  {algorithm} .*", text.split("speed-ups over onednn")[1], re.MULTILINE)[0].split()
    summed = sum(theirs[name] for name in ratios) / sum(ours[name] for name in ratios)
    values = ratios.values()
    expected = [
        len(ours),
        len(theirs),
        statistics.geometric_mean(values),
        statistics.median(values),
        summed,
        min(values),
    ]
    assert [float(cell) for cell in (cells[1], *cells[-6:-1])] == pytest.approx(expected, abs=1e-3, rel=1e-4)
    assert cells[-1] == f"({min(ratios, key=ratios.get)})"


def test_table_has_both_workspaces_the_fastest_and_the_reasons(run):
    text, rows = run
    block = text.split("c8: 1 8>16 12x12 3x3\n")[1].split("c32:")[0]
    lines = {line.split()[0]: line for line in block.splitlines() if not line.startswith("    ")}
    assert list(lines) == [*FAMILIES, "tuned"]
    assert "    onednn unsupported: " in block and "direct is only a name" in block
    units = {"B": 1, "KiB": 2**10, "MiB": 2**20}
    shown = [float(size) * units[unit] for size, unit in re.findall(r"([\d.]+) (\w*B) ", lines["fft"])]
    sizes = [int(row["workspace_bytes"]) for row in rows if (row["name"], row["algorithm"]) == ("c8", "fft")]
    assert shown == pytest.approx(sizes, rel=0.01)
    best = min(FAMILIES + ["tuned"], key=lambda name: times(rows, "convkit", name)["c8"])
    assert lines[best].split()[2] == "*"
    assert all(row["note"] in text for row in rows)


def test_families_are_compared_without_a_peer_too():
    result = on_cpu("bench", SMALL, "--algo", "gemm,direct", "--type", "i8", "--op", "fwd,dgrad")
    assert re.findall(r"^  (\w+) +([01]) ", result.out.split("1 case", 1)[1], re.MULTILINE) == [
        (name, ran) for ran in "10" for name in ("gemm", "direct", "fastest")
    ]


@needs_onednn
def test_peer_without_namesakes_runs_its_first_pick_once():
    result = convkit("bench", SMALL, "--device", "cpu", "--algo", "all", "--repeats", 1, "-o", "-")
    assert result.columns("library", "algorithm")[len(FAMILIES) :] == [("onednn", "default")]
    assert result.err.count("first pick") == len(FAMILIES)
