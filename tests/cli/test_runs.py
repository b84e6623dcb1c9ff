import os
import pty
import re
import shlex
import statistics
import subprocess

import pytest
from command import (
    CONVKIT,
    FAMILIES,
    HEADER,
    SMALL,
    TOO_LARGE,
    convkit,
    figure,
    needs_onednn,
    on_cpu,
    read_rows,
    with_fault,
)

COLUMNS = (
    f"{HEADER},op,type,layout,fuse,device,library,algorithm,status,time_us,spread,floor_us,tflops,gb_per_s,"
    "workspace_bytes,plan_ms,error,recipe,note"
)
TIMES = ("time_us", "spread", "floor_us", "tflops", "gb_per_s", "plan_ms")
FOUR = [f"name=c{c},n=1,c={c},k=16,input=12x12,filter=3x3" for c in (3, 8, 32, 64)]


def test_results_file(tmp_path):
    path = tmp_path / "results.csv"
    result = on_cpu("bench", SMALL, "-o", path)
    assert result.status == 0
    lines = path.read_text().splitlines()
    keys = ["format", "convkit", "date", "device", "driver", "peer", "command"]
    assert [line.split(":")[0] for line in lines[:7]] == [f"# {key}" for key in keys]
    assert (lines[0], lines[7]) == ("# format: convkit-results 1", COLUMNS)
    assert shlex.split(lines[6])[-3:] == [SMALL, "-o", str(path)]

    (row,) = read_rows(path.read_text())
    expected = {"op": "forward", "type": "f32", "layout": "nhwc", "fuse": "none", "library": "convkit", "note": ""}
    assert row.items() >= {**expected, "algorithm": "default", "status": "ok"}.items()
    microseconds = float(row["time_us"])
    assert float(row["tflops"]) == pytest.approx(2 * 8 * 8 * 64 * 9 / microseconds / 1e6, rel=1e-4)
    assert float(row["gb_per_s"]) == pytest.approx(4 * (512 + 576 + 512) / microseconds / 1e3, rel=1e-4)
    assert 0 < float(row["error"]) <= 1
    assert float(row["floor_us"]) > 0 and float(row["plan_ms"]) > 0 and row["recipe"]

    assert f" on {row['device']} " in result.out
    shown = re.search(r"^n1c8k8i8x8f3x3p1 +1 8>8 8x8 3x3 +(\S+) +\S+ +(\S+)", result.out, re.MULTILINE)
    assert float(shown[1]) == pytest.approx(microseconds, rel=0.01)
    assert float(shown[2]) == pytest.approx(microseconds / float(row["floor_us"]), rel=0.01)


def test_verify_writes_no_times_and_counts_its_rows():
    result = on_cpu("verify", SMALL, "--type", "all", "--layout", "all", "-o", "-")
    assert (result.status, result.column("status")) == (0, ["ok"] * 40)
    assert not any(row[column] for row in result.rows for column in TIMES)
    assert "convkit: 40 ok, 0 unsupported, 0 wrong, 0 failed" in result.err
    assert figure("bound:", result.err) == pytest.approx(max(map(float, result.column("error"))), abs=1e-3)


def test_seed_sets_the_data_and_repeats_take_the_worst():
    def error(*arguments):
        return float(on_cpu("verify", SMALL, *arguments, "-o", "-").column("error")[0])

    errors = [error("--seed", seed) for seed in (5, 6, 7)]
    assert len(set(errors)) > 1
    assert error("--seed", 5, "--repeats", 3) == max(errors)


def test_a_row_for_each_algorithm_reads_back_as_one_case():
    result = on_cpu("bench", SMALL, "--algo", "Default,tuned,all", "-o", "-")
    assert result.column("algorithm") == ["default", "tuned", *FAMILIES]
    assert all(float(time) > 0 for time in result.column("time_us"))
    again = convkit("cases", "-", stdin=result.out)
    assert (again.err, again.column("name"), again.column("type")) == ("", ["n1c8k8i8x8f3x3p1"], ["f32"])


def test_kernel_all_has_a_row_for_each_kernel_and_one_line(tmp_path):
    result = on_cpu("verify", SMALL, "--kernel", "all", "-o", tmp_path / "rows.csv")
    recipes = [row["recipe"] for row in read_rows((tmp_path / "rows.csv").read_text())]
    assert len(set(recipes)) == len(recipes) > 1
    assert result.out.count(f"{len(recipes)} of {len(recipes)} kernels ok") == 1


def test_tuning_each_kernel_in_turn():
    listed = on_cpu("verify", SMALL, "--kernel", "all", "-o", "-")
    tuned = on_cpu("bench", SMALL, "--kernel", "all", "--algo", "tuned", "-o", "-")
    assert tuned.column("status") == ["ok"] * len(listed.rows)
    assert len(set(tuned.column("recipe"))) == len(listed.rows)


def test_progress_shows_only_on_a_terminal():
    assert on_cpu("verify", SMALL).err == ""
    screen, terminal = pty.openpty()
    subprocess.run(
        [CONVKIT, "verify", SMALL, "--device", "cpu"], stdout=subprocess.DEVNULL, stderr=terminal, check=True
    )
    os.close(terminal)
    assert os.read(screen, 4096) == b"[1/1] n1c8k8i8x8f3x3p1\r\x1b[K"
    os.close(screen)


def test_workspace_limit_of_zero_means_none():
    def workspace(*arguments):
        return on_cpu("verify", SMALL, "--layout", "nchw", *arguments, "-o", "-").column("workspace_bytes")

    assert workspace("--algo", "implicit_gemm") != ["0"]
    assert workspace("--workspace-limit", 0) == ["0"]


@pytest.mark.parametrize("command", ["bench", "verify"])
def test_unsupported_is_not_a_pass(command):
    result = on_cpu(command, SMALL, "--kernel", "absent*", "-o", "-")
    assert (result.status, result.column("status")) == (1, ["unsupported"])
    assert result.column("note") != [""]
    assert "nothing ran" in result.err
    assert on_cpu(command, SMALL, "--kernel", "absent*,*").status == 0


def test_good_cases_run_beside_a_bad_one():
    result = on_cpu("verify", "n=0,c=1,k=1,input=1,filter=1", SMALL, "-o", "-")
    assert (result.status, result.column("status")) == (2, ["ok"])


@pytest.mark.parametrize("command", ["bench", "verify"])
def test_case_too_large_for_memory_is_a_row(command):
    result = on_cpu(command, TOO_LARGE, SMALL, "-o", "-")
    assert (result.status, result.column("status")) == (1, ["failed", "ok"])
    assert re.search("memory|bytes", result.column("note")[0])


@pytest.mark.parametrize("fault", ["wrong", "failed"])
def test_faulty_plan_is_never_timed_and_can_be_repeated(fault):
    env = with_fault(fault)
    first = on_cpu("bench", SMALL, "--seed", 9, "--layout", "nchw", "-o", "-", env=env)
    assert (first.status, first.column("status"), first.column("time_us")) == (1, [fault], [""])
    assert "convkit could not run 1" in first.err
    repeat = shlex.split(re.search("repeat with: convkit (.*)", first.err)[1])
    assert (
        convkit(*repeat, "-o", "-", env=env).rows[0].items()
        >= {key: first.rows[0][key] for key in ("status", "layout", "recipe", "note")}.items()
    )
    assert convkit(*repeat).status == 0


@pytest.mark.parametrize("command", ["bench", "cases"])
def test_output_errors(tmp_path, command):
    path = tmp_path / "list.csv"
    text = "n,c,k,input,filter\n1,1,1,1,1\n"
    path.write_text(text)
    (tmp_path / "link.csv").symlink_to(path)
    for output, status, cause in [
        (tmp_path / "link.csv", 2, "would overwrite a case file"),
        (tmp_path / "absent/rows.csv", 2, "No such file or directory"),
        ("/dev/full", 1, "No space left on device"),
    ]:
        result = convkit(command, path, "-o", output)
        assert (result.status, result.err.count(cause)) == (status, 1)
    assert path.read_text() == text


def test_run_that_cannot_start_keeps_old_results(tmp_path):
    path = tmp_path / "results.csv"
    path.write_text("old")
    assert convkit("bench", SMALL, "--device", "cuda:99", "-o", path).status == 1
    assert path.read_text() == "old"


def test_recorded_command_stays_one_inert_line():
    result = on_cpu("verify", "name=a\nb," + SMALL, "--match", "*,=1+1", "-o", "-")
    (line,) = [line for line in result.out.splitlines() if line.startswith("# command")]
    assert r"$'name=a\x0ab," in line and ",=" not in line
    assert result.column("name") == [r"a\x0ab"]


def test_missing_peer():
    usual = convkit("bench", SMALL, "--device", "cpu", "-o", "-", env=with_fault("no_peer"))
    assert (usual.status, usual.column("library")) == (0, ["convkit"])
    assert len([line for line in usual.err.splitlines() if "make peers" in line]) == 1
    named = on_cpu("bench", SMALL, "--peer", "onednn", env=with_fault("no_peer"))
    assert (named.status, named.out) == (1, "")
    assert "make peers" in named.err


def test_summary_without_a_peer():
    result = on_cpu("bench", *FOUR, "-o", "-")
    times = [float(time) for time in result.column("time_us")]
    over_floor = [time / float(floor) for time, floor in zip(times, result.column("floor_us"), strict=True)]
    assert "forward f32 nhwc default: 4 cases; convkit could not run 0\n" in result.err
    assert figure("convkit:", result.err) == pytest.approx(sum(times) / 1000, rel=1e-3)
    assert figure("in all,", result.err) == pytest.approx(statistics.geometric_mean(over_floor), abs=0.01, rel=1e-4)


@needs_onednn
def test_summary_beside_a_peer():
    result = on_cpu("bench", *FOUR, TOO_LARGE, "--peer", "oneDNN", "--algo", "default,tuned,direct", "-o", "-")

    def times(library, algorithm):
        rows = [row for row in result.rows if (row["library"], row["algorithm"]) == (library, algorithm)]
        return {row["name"]: float(row["time_us"]) for row in rows if row["status"] == "ok"}

    assert not times("onednn", "direct")
    for algorithm, rival, label in [
        ("default", "default", "first pick"),
        ("tuned", "tuned", "fastest plan"),
        ("direct", "default", "first pick"),
    ]:
        ours, theirs = times("convkit", algorithm), times("onednn", rival)
        ratios = {name: theirs[name] / ours[name] for name in ours}
        block = result.err.split(f"forward f32 nhwc {algorithm}: ")[1].split("\n\n")[0]
        assert block.startswith("5 cases; convkit could not run 1, onednn could not run 1")
        speed_ups = block.split(f"onednn's {label}:")[1]
        expected = {
            "geometric mean": statistics.geometric_mean(ratios.values()),
            "median": statistics.median(ratios.values()),
            "summed times": sum(theirs.values()) / sum(ours.values()),
            "worst": min(ratios.values()),
        }
        assert {key: figure(key, speed_ups) for key in expected} == pytest.approx(expected, abs=1e-3)
        assert f"({min(ratios, key=ratios.get)})" in speed_ups


@needs_onednn
def test_verify_checks_a_peer_only_when_asked():
    assert convkit("verify", SMALL, "--device", "cpu", "-o", "-").column("library") == ["convkit"]
    asked = on_cpu("verify", SMALL, "--peer", "onednn", "-o", "-")
    assert (asked.column("library"), asked.column("status")) == (["convkit", "onednn"], ["ok", "ok"])
