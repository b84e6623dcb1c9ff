"""The job-array script, with the variables that Slurm would set."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from command import CONVKIT, ROOT, convkit, on_cpu, read_rows, run, with_fault

SCRIPT = ROOT / "examples/slurm-sweep.sh"
NAMES = [f"layer{k}" for k in range(1, 6)]


@pytest.fixture
def cases(tmp_path):
    path = tmp_path / "my cases.csv"
    path.write_text("name,n,c,k,input,filter\n" + "".join(f"{name},1,4,{name[-1]},6x6,3\n" for name in NAMES))
    return path


def task(cases, number, count, **env):
    slurm = {"SLURM_ARRAY_JOB_ID": "77", "SLURM_ARRAY_TASK_ID": str(number), "SLURM_ARRAY_TASK_COUNT": str(count)}
    arguments = [cases.with_name("my [sweeps]"), "verify", cases, "--device", "cpu"]
    return run(SCRIPT, *arguments, env={"CONVKIT": CONVKIT, **slurm, **env}).status


def joined(cases):
    return cases.with_name("my [sweeps]") / "77.csv"


def outcomes(cases):
    return sorted((row["name"], row["status"]) for row in read_rows(joined(cases).read_text()) if row["n"] != "n")


@pytest.mark.parametrize("numbers", [[1], [0, 1, 2], [10, 20, 30, 40], [2, 3, 7]])
def test_any_array_runs_each_case_once(cases, tmp_path, numbers):
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(lambda number: task(cases, number, len(numbers)), numbers)) == {0}
    assert outcomes(cases) == [(name, "ok") for name in NAMES]
    on_cpu("verify", cases, "-o", tmp_path / "whole.csv")
    done = convkit("compare", tmp_path / "whole.csv", joined(cases))
    assert done.status == 0
    assert "convkit: 5 unchanged\n" in done.out


def test_a_failing_task_says_so_and_a_requeued_one_repeats_its_shard(cases):
    assert task(cases, 8, 2, **with_fault("wrong")) == 1
    assert not joined(cases).exists()
    assert task(cases, 4, 2) == 0
    assert [status for _, status in outcomes(cases)] == ["wrong", "ok", "wrong", "ok", "wrong"]
    assert task(cases, 8, 2) == 0
    assert outcomes(cases) == [(name, "ok") for name in NAMES]


def test_outside_an_array_it_shows_its_usage(cases):
    done = run(SCRIPT, cases.parent, "verify", cases, env={"SLURM_ARRAY_TASK_ID": ""})
    assert done.status == 2
    assert "sbatch --array" in done.err
