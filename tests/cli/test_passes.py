"""What differs between forward, backward-data and backward-filter."""

import re
import shlex

import pytest
from command import FAMILIES, OPS, ROOT, SMALL, TOO_LARGE, convkit, needs_onednn, on_cpu, with_fault

# x, w and y all differ in size, so a tensor in the wrong role shows.
STRIDED = "n=2,c=16,k=24,input=11x9,filter=3x2,stride=2x3,pad=1x0"


def test_bench_has_a_table_and_a_summary_for_each_pass():
    result = on_cpu("bench", STRIDED, "--op", "all")
    assert result.status == 0
    assert re.findall(r"^(\w+) f32 nhwc default$", result.out, re.MULTILINE) == OPS
    assert re.findall(r"^(\w+) f32 nhwc default: 1 case; convkit could not run 0$", result.out, re.MULTILINE) == OPS


def test_results_of_all_passes_read_back_as_one_case_each():
    result = on_cpu("bench", STRIDED, "--op", "all", "--algo", "default,tuned", "-o", "-")
    assert result.columns("op", "status") == [(op, "ok") for op in OPS for _ in range(2)]
    for row in result.rows:
        assert float(row["tflops"]) * float(row["time_us"]) * 1e6 == pytest.approx(2 * 2 * 16 * 24 * 18 * 6, rel=1e-4)
    assert convkit("cases", "-", stdin=result.out).column("op") == OPS


def test_op_column_names_the_pass_unless_the_option_does():
    cases = "n,c,k,input,filter,op\n1,2,3,9,2,wgrad\n1,2,3,9,2,\n1,2,3,9,2,backward_data\n"
    own = on_cpu("verify", "-", "-o", "-", stdin=cases)
    assert own.columns("op", "status") == [("backward_filter", "ok"), ("forward", "ok"), ("backward_data", "ok")]
    assert on_cpu("verify", "-", "--op", "dgrad", "-o", "-", stdin=cases).column("op") == ["backward_data"] * 3


def test_algo_all_is_each_family_of_the_pass():
    result = on_cpu("verify", SMALL, "--op", "all", "--algo", "direct,all", "-o", "-")
    assert result.status == 0
    families = ["direct", "implicit_gemm", *FAMILIES[2:]]
    for_filter = [*(name for name in families if name != "winograd"), "implicit_gemm_atomic", "precomp_gemm_atomic"]
    assert result.columns("op", "algorithm", "status") == [
        (op, family, "ok") for op in OPS for family in (for_filter if op == "backward_filter" else families)
    ]


@pytest.mark.parametrize("arguments", ["verify", "bench", "verify --kernel all"])
def test_integer_gradients_are_unsupported_before_any_memory_is_needed(arguments):
    options = ["--op", "dgrad,wgrad", "--type", "i8,u8,i32", "--algo", "default,tuned"]
    result = on_cpu(*arguments.split(), TOO_LARGE, *options, "-o", "-")
    assert result.column("status") == ["unsupported"] * 12
    assert all("forward" in note for note in result.column("note"))


@needs_onednn
def test_peer_does_not_run_what_nothing_can_check():
    result = on_cpu("bench", SMALL, "--op", "dgrad", "--type", "i8,f32", "--peer", "onednn", "-o", "-")
    assert (result.status, result.column("status")) == (0, ["unsupported"] * 2 + ["ok"] * 2)


def test_unsupported_types_are_no_fault_and_read_back_as_cases():
    result = on_cpu("bench", SMALL, "--op", "fwd,dgrad", "--type", "u8,f64/f32/f32", "-o", "-")
    assert (result.status, result.column("status")) == (0, ["ok"] + ["unsupported"] * 3)
    again = convkit("cases", "-", stdin=result.out)
    assert (again.status, again.columns("op", "type")) == (0, result.columns("op", "type"))


@pytest.mark.parametrize("arguments", ["verify", "bench", "verify --kernel all"])
def test_no_family_stands_in_for_one_that_the_pass_lacks(arguments):
    result = on_cpu(*arguments.split(), SMALL, "--op", "fwd,dgrad", "--algo", "implicit_gemm_atomic", "-o", "-")
    assert (result.status, result.columns("status", "recipe")) == (1, [("unsupported", "")] * 2)
    assert result.column("note") == [f"{op} has no family implicit_gemm_atomic" for op in OPS[:2]]
    assert "nothing ran" in result.err


@pytest.mark.parametrize("op", OPS[1:])
def test_wrong_gradient_is_caught_and_can_be_repeated(op):
    env = with_fault("wrong")
    first = on_cpu("bench", STRIDED, "--op", op, "-o", "-", env=env)
    assert (first.status, first.columns("status", "time_us")) == (1, [("wrong", "")])
    repeat = shlex.split(re.search("repeat with: convkit (.*)", first.err)[1])
    assert convkit(*repeat, "-o", "-", env=env).columns("op", "note") == first.columns("op", "note")


@needs_onednn
def test_onednn_passes_its_check_on_the_reported_faults():
    arguments = "--op backward_data,backward_filter --match report_* --peer onednn -o -"
    result = on_cpu("verify", ROOT / "cases/edges.csv", *arguments.split())
    assert result.status == 0
    statuses = [row["status"] for row in result.rows if row["library"] == "onednn"]
    assert statuses.count("ok") > 0.9 * len(statuses)


@needs_onednn
def test_onednn_is_timed_in_each_pass():
    result = on_cpu("bench", STRIDED, "--op", "all", "--peer", "onednn", "--algo", "default,tuned", "-o", "-")
    theirs = [row for row in result.rows if row["library"] == "onednn"]
    assert [row["op"] for row in theirs] == [op for op in OPS for _ in range(2)]
    assert all(float(row["time_us"]) > 0 for row in theirs)
    assert not any(" w:" in row["recipe"] for row in theirs if row["op"] != "backward_filter")
