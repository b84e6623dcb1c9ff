"""verify --random, and the options that let a command repeat any draw."""

import re
import shlex
import signal

import pytest
from command import FAMILIES, OPS, SMALL, convkit, with_fault


def draw(count, *arguments, **keywords):
    return convkit("verify", "--random", count, "--device", "cpu", "-o", "-", *arguments, **keywords)


def repeat_commands(result):
    return [shlex.split(line) for line in re.findall("repeat with: convkit (.*)", result.err)]


def test_a_draw_depends_on_the_seed_and_its_number_alone():
    whole = draw(9, "--seed", 5)
    assert (whole.status, whole.column("status")) == (0, ["ok"] * 9)
    assert draw(4, "--seed", 5).rows == whole.rows[:4]
    assert draw(9, "--seed", 5, "--shard", "2/3").rows == whole.rows[1::3]
    assert draw(4, "--seed", 6).column("input") != whole.column("input")[:4]


def test_summary_counts_each_family_in_place_of_a_table():
    result = convkit("verify", "--random", 40, "--device", "cpu", "--algo", "all", "--op", "forward", "--type", "f32")
    counts = dict(re.findall(r"^(\w+) +(\d+)(?: +0){4}$", result.out.split("\nkernel")[0], re.MULTILINE))
    assert (result.status, set(counts), sum(map(int, counts.values()))) == (0, set(FAMILIES), 40)
    assert "draw1 " not in result.out


def test_options_narrow_the_draws():
    narrowed = ["--type", "i8,bf16", "--layout", "nchw", "--fuse", "bias,relu", "--rank", 3, "--batch", 2]
    result = draw(10, *narrowed, "--kernel", "*direct*")
    assert set(result.columns("status", "op", "layout", "fuse", "n")) == {("ok", OPS[0], "nchw", "bias+relu", "2")}
    assert set(result.column("type")) == {"i8", "bf16"}
    assert all("_direct_" in row["recipe"] and row["input"].count("x") == 2 for row in result.rows)


def test_refusals_are_not_counted():
    result = draw(8, "--type", "i8", "--op", "all")
    assert result.columns("status", "op") == [("ok", "forward")] * 8


def test_options_that_leave_nothing_fail():
    result = draw(1000, "--kernel", "absent", "--algo", "direct")
    assert (result.status, result.rows) == (1, [])
    assert "no further case" in result.err


def test_every_failure_prints_a_command_that_repeats_it():
    env = with_fault("flipped")
    first = draw(40, "--seed", 3, env=env)
    wrong = [row for row in first.rows if row["status"] == "wrong"]
    commands = repeat_commands(first)
    assert first.status == 1
    assert len(commands) == len(wrong) == 40
    assert all(word in first.err for word in ("_strides=", "packed_filter", "bias_gradient", "--fuse", "--guards"))
    for row, command in zip(wrong, commands, strict=True):
        assert command[1].startswith("n=")
        (again,) = convkit(*command, "-o", "-", env=env).rows
        assert {**again, "name": ""} == {**row, "name": ""}
    assert convkit(*commands[0]).status == 0


def test_a_crash_prints_the_command_too():
    env = with_fault("reads_before")
    assert draw(3, "--guards", "none", env=env).status == 0
    crashed = draw(3, "--guards", "pages", env=env)
    (command,) = repeat_commands(crashed)
    assert crashed.status == convkit(*command, env=env).status
    assert crashed.status in (-signal.SIGSEGV, 1)  # the second under a sanitizer


def test_with_reaches_the_problem():
    words = ["--fuse", "bias,relu6", "--with", "clamp=-1:2.5,bias_type=f16,named_scales_only", "--type", "i8"]
    result = convkit("verify", SMALL, "--device", "cpu", *words, "--guards", "all", env=with_fault("show_problem"))
    assert result.status == 0
    assert "features 16 activation 2 clamp -1 2.5 bias_type 2" in result.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--random", 0], "from 1 to"),
        (["--random", 1, SMALL], "takes no cases"),
        (["--random", 1, "--algo", "tuned"], "takes no --algo tuned"),
        (["--random", 1, "--op", "backward_data", "--fuse", "relu"], "apply to the forward pass"),
        ([SMALL, "--guards", "fences"], "valid: nans"),
        ([SMALL, "--with", "clamp=1"], "LEAST:MOST"),
        ([SMALL, "--with", "x_strides=1x2"], "3 to 5 numbers"),
        ([SMALL, "--with", "stride"], "valid: bias_gradient"),
    ],
)
def test_bad_usage(arguments, cause):
    result = convkit("verify", "--device", "cpu", *arguments)
    assert result.status == 2
    assert cause in result.err
