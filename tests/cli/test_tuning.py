"""The tuning file, and the options and variables that steer and show plans."""

import fcntl
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
from command import CONVKIT, FAMILIES, SMALL, convkit, on_cpu, run

OTHER = "n=1,c=4,k=16,input=6x6,filter=1"
RECIPE_FIELD = 5


@pytest.fixture
def file(cache):
    return cache / "tuning.txt"


def row(*arguments, **keywords):
    result = on_cpu("verify", *arguments, "-o", "-", **keywords)
    (only,) = result.rows
    return only


def unlikely_recipe(case=SMALL):
    """One that no estimate picks, so that a plan with it must have come from the file."""
    recipe = row(case, "--algo", "gemm")["recipe"]
    assert recipe != row(case, "--ignore-stored")["recipe"]
    return recipe


def planted(file, recipe, case=SMALL):
    """The line that tuning the case stores, but with this recipe. Leaves no file."""
    assert row(case, "--algo", "tuned", "--ignore-stored")["status"] == "ok"
    fields = file.read_text().splitlines()[-1].split("\t")
    file.unlink()
    fields[RECIPE_FIELD] = recipe
    return "\t".join(fields) + "\n"


def test_tune_stores_what_default_then_runs(file):
    tuned = on_cpu("tune", SMALL, "-o", "-")
    assert (tuned.status, tuned.columns("algorithm", "status")) == (0, [("tuned", "ok")])
    stored = file.read_text()
    assert [line.split("\t")[4] for line in stored.splitlines()] == ["packed", "plain"]
    assert on_cpu("bench", SMALL, "-o", "-").columns("recipe", "note") == [(tuned.column("recipe")[0], "stored")]
    assert row(SMALL)["note"] == "stored"
    assert on_cpu("tune", SMALL).status == 0
    assert file.read_text() == stored
    assert on_cpu("tune", SMALL, "--ignore-stored").status == 0
    assert len(file.read_text().splitlines()) == 4
    assert str(file) in convkit("info").out


@pytest.mark.parametrize(
    ("mode", "origin", "origin_without_file", "lines"),
    [
        ("fast", "stored", "estimated", 1),
        ("HYBRID", "stored", "measured", 1),
        ("normal", "measured", "measured", 2),
        ("estimate", "estimated", "estimated", 1),
    ],
)
def test_find_modes(file, mode, origin, origin_without_file, lines):
    env = {"CONVKIT_FIND_MODE": mode, "CONVKIT_LOG": "1"}
    line = planted(file, unlikely_recipe())
    assert on_cpu("verify", SMALL, env=env).err.endswith(f"# {origin_without_file}\n")
    file.write_text(line)
    assert on_cpu("verify", SMALL, env=env).err.endswith(f"# {origin}\n")
    assert len(file.read_text().splitlines()) == lines


@pytest.mark.parametrize(
    "arguments",
    [
        [SMALL.replace("pad=1", "pad=1,dilation=2")],
        [SMALL.replace("pad=1", "pad=1,pad_end=0")],
        [SMALL, "--batch", 2],
        [SMALL, "--op", "dgrad"],
        [SMALL, "--type", "f32/f32/f16"],
        [SMALL, "--layout", "nhwc/nchw/nhwc"],
        [SMALL, "--fuse", "relu"],
        [SMALL, "--threads", 2],
        [SMALL, "--algo", "-gemm"],
        [SMALL, "--workspace-limit", 0],
        [SMALL, "--ignore-stored"],
    ],
)
def test_a_winner_serves_only_its_own_problem_device_and_limits(file, arguments):
    recipe = unlikely_recipe()
    file.write_text(planted(file, recipe))
    assert row(SMALL)["recipe"] == recipe
    other = row(*arguments)
    assert (other["status"], other["note"]) == ("ok", "")


@pytest.mark.parametrize(
    ("old", "new"), [("kernels ", "kernels 9"), ("convkit-tuning 1", "convkit-tuning 2"), ("gemm/", "gone/")]
)
def test_lines_of_other_releases_are_kept_and_passed_over(file, old, new):
    line = planted(file, unlikely_recipe()).replace(old, new)
    file.write_text(line)
    assert row(SMALL)["note"] == ""
    assert row(SMALL, "--algo", "tuned")["status"] == "ok"
    assert file.read_text().startswith(line)
    assert row(SMALL)["note"] == "stored"


def test_a_stored_recipe_allows_no_more_than_the_options(file):
    case = f"{SMALL},op=wgrad"
    file.write_text(planted(file, row(case, "--algo", "implicit_gemm_atomic")["recipe"], case))
    assert "atomic" not in row(case)["recipe"]


def test_damage_loses_only_its_own_line(file):
    recipe, other_recipe = unlikely_recipe(), row(OTHER, "--algo", "direct")["recipe"]
    line, other = planted(file, recipe), planted(file, other_recipe, OTHER)
    for cut in [5, 40, len(other) // 2, len(other) - 30, len(other) - 3]:
        file.write_bytes(
            b"\xef\xbb\xbf\0\xff junk\n\n" + (other[:cut] + line.replace("\n", "\r\n")).encode() + b"\0" * 99
        )
        assert (row(SMALL)["recipe"], row(OTHER)["note"]) == (recipe, "")
    file.write_text(line.rstrip() + other.rstrip())
    assert (row(SMALL)["recipe"], row(OTHER)["recipe"]) == (recipe, other_recipe)


def test_the_last_line_stands_in_joined_files(file):
    first, last = unlikely_recipe(), row(SMALL, "--algo", "direct")["recipe"]
    file.write_text(planted(file, first) + planted(file, last))
    assert row(SMALL)["recipe"] == last


def test_processes_write_at_once(file):
    lists = [[f"n=1,c={c},k={k},input=3,filter=1" for c in range(1, 7)] for k in range(1, 5)]
    with ThreadPoolExecutor() as pool:
        assert [done.status for done in pool.map(lambda cases: on_cpu("tune", *cases), lists)] == [0] * 4
    assert on_cpu("verify", *sum(lists, []), "-o", "-").column("note") == ["stored"] * 24


def test_a_lock_that_is_never_released_only_delays(file):
    file.parent.mkdir()
    with file.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert row(SMALL, "--algo", "tuned")["status"] == "ok"
    assert row(SMALL)["note"] == "stored"


def test_a_folder_that_cannot_be_written_breaks_no_run(file):
    file.parent.write_text("a file in the folder's place")
    result = on_cpu("tune", SMALL, OTHER, "-o", "-")
    assert (result.status, result.column("status")) == (0, ["ok", "ok"])
    assert result.err.count(f"{file}: tuned plans cannot be stored: Not a directory") == 1


@pytest.mark.parametrize(
    "options",
    [
        "--fuse bias,residual,relu6",
        "--op wgrad --type bf16/f32/bf16 --layout nchw/nhwc/nchw",
        "--type u8/u8/u8 --fuse float_bias,zero_points,hswish,channel_scales",
        "--op col2im --layout gnhwc/nhwc/nchw",
        "--algo fft --per-sample-filter",
    ],
)
def test_a_logged_line_repeats_its_plan(options):
    case = "n=2,c=8,k=4,groups=2,input=9x7,filter=3x2,pad=1x0,pad_end=0x1,dilation=1"
    logged = on_cpu("verify", case, *options.split(), "-o", "-", env={"CONVKIT_LOG": "1"})
    (line,) = [line for line in logged.err.splitlines() if line.startswith("convkit bench")]
    wanted = ["n", "input", "filter", "pad", "pad_end", "groups", "op", "type", "layout", "recipe", "status"]
    as_command = run(CONVKIT, *shlex.split(line, comments=True)[1:], "--peer", "none", "-o", "-")
    as_file = on_cpu("bench", "-", "-o", "-", stdin=f"epoch 1\n[rank 0] {line}\n{line}\n")
    for replay in (as_command, as_file):
        assert replay.columns(*wanted) == logged.columns(*wanted)
        assert set(replay.column("fuse")[0].split("+")) >= set(logged.column("fuse")[0].split("+"))
        assert replay.column("algorithm") == ["recipe"]


def test_any_program_logs_and_follows_the_environment():
    example = CONVKIT.replace("bin/convkit", "examples/forward")
    assert run(example).err == run(example, env={"CONVKIT_LOG": "0"}).err == ""
    assert "/fft/" in run(example, env={"CONVKIT_LOG": "1", "CONVKIT_ALGO": "FFT"}).err.replace(" ", "/")


def test_a_log_from_another_device_runs_with_default_plans():
    line = f"convkit bench {SMALL},op=forward,type=f16,layout=nhwc --device cuda:0 --algo implicit_gemm/hopper_tma_1"
    assert on_cpu("verify", "-", "-o", "-", stdin=line).columns("algorithm", "type", "status") == [
        ("default", "f16", "ok")
    ]


def test_excluding_families():
    excluded = []
    for _ in FAMILIES:
        result = row(SMALL, *(f"--algo=-{family}" for family in excluded))
        (family,) = set(result["recipe"].split("/")) & set(FAMILIES)
        assert family not in excluded
        assert row(SMALL, env={"CONVKIT_ALGO": ",".join(f"-{name}" for name in excluded)})["recipe"] == result["recipe"]
        excluded.append(family)
    assert "excludes every family" in row(SMALL, "--algo", ",".join(f"-{name}" for name in excluded))["note"]
    assert on_cpu("verify", SMALL, "--algo", "all,-fft", "-o", "-").column("algorithm") == [
        family for family in FAMILIES if family != "fft"
    ]


def test_recipes_and_falling_back():
    recipe, usual = unlikely_recipe(), row(OTHER)["recipe"]
    assert row(SMALL, "--algo", recipe)["recipe"] == row(SMALL, env={"CONVKIT_ALGO": recipe})["recipe"] == recipe
    assert row(SMALL, "--algo", "direct", env={"CONVKIT_ALGO": recipe})["recipe"].startswith("direct/")
    assert "does not fit" in row(SMALL, "--algo", "direct/none")["note"]
    for named in ("winograd", "winograd/none"):
        assert f"CONVKIT_ALGO is '{named}'" in row(OTHER, env={"CONVKIT_ALGO": named})["note"]
        assert row(OTHER, env={"CONVKIT_ALGO": f"{named}, default"})["recipe"] == usual


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"CONVKIT_ALGO": "wino"}, "CONVKIT_ALGO: 'wino' is none of"),
        ({"CONVKIT_FIND_MODE": "9"}, "CONVKIT_FIND_MODE '9'"),
    ],
)
def test_bad_variables(env, cause):
    result = on_cpu("verify", SMALL, env=env)
    assert result.status == 2
    assert cause in result.err


def test_explain_lists_every_family():
    out = on_cpu("verify", f"{SMALL},stride=2", "--explain", "--algo", "-gemm").out
    lines = {line.split()[0]: line for line in out.splitlines() if line.startswith("    ")}
    assert list(lines) == [*FAMILIES, "default"]
    assert "refused: winograd needs" in lines["winograd"]
    assert "estimate" in lines["direct"]
    assert lines["gemm"].endswith("(excluded)")
    assert lines["default"].endswith("by estimate")


def test_fuse_none_drops_a_cases_own_epilogue():
    assert row(f"{SMALL},fuse=bias")["fuse"] == "bias"
    assert row(f"{SMALL},fuse=bias", "--fuse", "none")["fuse"] == "none"
