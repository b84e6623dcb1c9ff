"""--fuse, --per-sample-filter, several peers, and each side in its best layout."""

import re
import shlex
import statistics

import pytest
from command import SMALL, convkit, figure, needs_onednn, on_cpu, read_rows, with_fault

CASES = [f"name=c{c},n=2,c={c},k=16,input=12x12,filter=3x3" for c in (4, 8, 32)]


def times(rows, library):
    """By case, the shortest of its rows."""
    found = {}
    for row in rows:
        if row["library"] == library:
            found[row["name"]] = min(float(row["time_us"]), found.get(row["name"], float("inf")))
    return found


def speed_ups(rows, library):
    theirs = times(rows, library)
    return {name: theirs[name] / time for name, time in times(rows, "convkit").items()}


def beside_two_peers(tmp_path, command, *arguments):
    path = tmp_path / "rows.csv"
    common = ["--type", "f32", "--peer", "cudnn,cublas", "-o", path]
    result = on_cpu(command, *CASES, *common, *arguments, env=with_fault("gpu_namesakes"))
    assert (result.status, result.err) == (0, "")
    return result.out, read_rows(path.read_text())


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("--fuse ReLU,residual,bias,relu", "bias+residual+relu"),
        ("--fuse gelu+scale --fuse bias", "bias+gelu+scale"),
        ("--fuse float_bias,bias,residual_scale", "float_bias+residual+residual_scale"),
        ("--per-sample-filter --fuse silu,none,bias", "bias+per_sample_filter"),
        ("--fuse none", "none"),
    ],
)
def test_an_epilogue_has_one_spelling(arguments, shown):
    assert on_cpu("verify", SMALL, *arguments.split(), "-o", "-").columns("fuse", "status") == [(shown, "ok")]


@pytest.mark.parametrize(
    ("arguments", "features", "activation", "clamp", "bias_type"),
    [
        ("--type f16 --fuse bias,residual,relu", 16 + 32, 1, 0, 0),
        ("--type f16 --fuse float_bias,relu6,scale,channel_scales", 4 + 8 + 16, 2, 6, 1),
        ("--type f64 --fuse float_bias,gelu,output_scale --per-sample-filter", 16 + 128 + 1024, 5, 0, 4),
        ("--type i8 --fuse bias,relu", 4 + 16, 1, 0, 0),
        ("--type i8 --fuse residual", 4 + 32 + 64, 0, 0, 0),
        ("--type u8 --fuse hswish,zero_points", 4 + 128 + 256 + 512, 3, 0, 0),
        ("--type u8/i8/i32 --fuse residual,zero_points", 32 + 256 + 512, 0, 0, 0),
        ("--type i8/i8/f32 --fuse silu,zero_points", 256, 4, 0, 0),
    ],
)
def test_words_reach_the_library_as_convkit_h_numbers_them(arguments, features, activation, clamp, bias_type):
    result = on_cpu("bench", SMALL, *arguments.split(), env=with_fault("show_problem"))
    assert result.status == 0
    assert f"features {features} activation {activation} clamp 0 {clamp} bias_type {bias_type}\n" in result.err


def test_only_the_forward_pass_is_fused():
    result = on_cpu("verify", SMALL, "--op", "all,im2col", "--fuse", "bias", "--per-sample-filter", "-o", "-")
    assert (result.status, result.column("fuse")) == (0, ["bias+per_sample_filter", "none", "none", "none"])


@pytest.mark.parametrize("command", ["bench", "verify"])
def test_zero_points_on_floats_are_unsupported(command):
    result = on_cpu(command, SMALL, "--type", "f32,u8", "--fuse", "zero_points", "-o", "-")
    assert result.status == 0
    assert result.columns("status", "note") == [("unsupported", "zero points need integer operands"), ("ok", "")]


@pytest.mark.parametrize(
    "case",
    [
        "n=2,c=1,k=1,input=6x95,filter=1x1,stride=6x1,pad_end=1x0",
        "n=1,c=24,k=96,input=16x7,filter=1x4,stride=6x3,pad=1x2",
    ],
)
def test_one_tap_keeps_its_stride_on_a_copy_padded_with_the_zero_point(case):
    result = on_cpu("verify", case, "--type", "u8", "--fuse", "zero_points", "--algo", "implicit_gemm", "-o", "-")
    assert result.column("status") == ["ok"]


def test_residual_and_filters_count_as_bytes():
    def moved(*arguments):
        (row,) = on_cpu("bench", SMALL, "--batch", 2, *arguments, "-o", "-").rows
        return float(row["gb_per_s"]) * float(row["time_us"]) * 1e3

    assert moved("--fuse", "residual") == pytest.approx(4 * (3 * 1024 + 576), rel=1e-4)
    assert moved("--per-sample-filter") == pytest.approx(4 * (2 * 1024 + 2 * 576), rel=1e-4)


def test_repeat_command_keeps_the_epilogue():
    first = on_cpu("verify", SMALL, "--fuse", "bias,silu", "--per-sample-filter", env=with_fault("wrong"))
    repeat = shlex.split(re.search("repeat with: convkit (.*)", first.err)[1])
    assert convkit(*repeat, "-o", "-").columns("fuse", "status") == [("bias+silu+per_sample_filter", "ok")]


def test_each_peer_has_rows_columns_and_a_summary(tmp_path):
    text, rows = beside_two_peers(tmp_path, "bench", "--per-sample-filter", "--algo", "direct")
    libraries = ["convkit", "cudnn", "cublas"]
    assert [(row["library"], row["status"]) for row in rows] == [(name, "ok") for name in libraries] * len(CASES)
    assert re.search(r"time us +Tops /floor cudnn us +Tops speed-up cublas us +Tops speed-up", text)
    ours, first, second = (times(rows, name)["c32"] for name in libraries)
    work = 2 * 2 * 16 * 100 * 32 * 9 / 1e6
    cells = [float(cell) for cell in re.search(r"^c32 .* 3x3 (.*)", text, re.MULTILINE)[1].split()[:9]]
    expected = [ours, work / ours, first, work / first, first / ours, second, work / second, second / ours]
    assert cells[:2] + cells[3:] == pytest.approx(expected, rel=0.01, abs=1e-3)
    for peer in libraries[1:]:
        mean = statistics.geometric_mean(speed_ups(rows, peer).values())
        assert figure(f"over {peer}'s first pick: geometric mean", text) == pytest.approx(mean, abs=1e-3)
    assert text.index("Note: cudnn runs one shared filter") < text.index("time us")
    assert all(("not against the problem" in row["note"]) == (row["library"] != "convkit") for row in rows)


def test_verify_counts_each_peer(tmp_path):
    text, _ = beside_two_peers(tmp_path, "verify", "--per-sample-filter")
    assert all(f"\n{name}: 3 ok, 0 unsupported" in text for name in ("convkit", "cudnn", "cublas"))
    assert re.search(r"cudnn default ok, error [\d.]+; runs one shared filter", text)


def test_separate_passes_are_marked_and_counted(tmp_path):
    text, rows = beside_two_peers(tmp_path, "bench", "--fuse", "relu")
    assert re.findall(r"^(c\d+) .*\(cudnn: separate pass\)", text, re.MULTILINE) == ["c4"]
    assert "cudnn ran a separate pass in place of a fused plan in 1 of its 3 cases" in text
    fused = [ratio for name, ratio in speed_ups(rows, "cudnn").items() if name != "c4"]
    shown = figure("on the 2 cases that it fused: geometric mean", text)
    assert shown == pytest.approx(statistics.geometric_mean(fused), abs=1e-3)


def test_families_side_by_side_have_a_table_for_each_peer(tmp_path):
    text, _ = beside_two_peers(tmp_path, "bench", "--algo", "implicit_gemm,gemm", "--layout", "nhwc,nchw")
    assert re.findall(r"^forward f32 (.*): 3 cases; speed-ups over (\w+)", text, re.MULTILINE) == [
        (layout, peer) for layout in ("nhwc", "nchw", "(each side in its best layout)") for peer in ("cudnn", "cublas")
    ]


def test_each_side_in_its_best_layout(tmp_path):
    text, rows = beside_two_peers(tmp_path, "bench", "--layout", "nhwc,nchw,nchw_vect_c4")
    block = text.split("forward f32 (each side in its best layout) default: 3 cases;")[1]
    assert figure("convkit:", block) == pytest.approx(sum(times(rows, "convkit").values()) / 1000, rel=1e-3)
    for peer in ("cudnn", "cublas"):
        ratios = speed_ups(rows, peer).values()
        part = block.split(f"over {peer}'s")[1]
        expected = [statistics.geometric_mean(ratios), min(ratios)]
        assert [figure("geometric mean", part), figure("worst", part)] == pytest.approx(expected, abs=1e-3)
    assert "best layout" not in beside_two_peers(tmp_path, "bench")[0]


@needs_onednn
@pytest.mark.parametrize("arguments", ["--fuse bias,residual,relu", "--fuse bias,hswish --per-sample-filter"])
def test_onednn_gets_the_epilogue(arguments):
    result = on_cpu("bench", CASES[1], *arguments.split(), "--peer", "onednn", "-o", "-")
    assert (result.status, result.columns("library", "status")) == (0, [("convkit", "ok"), ("onednn", "ok")])
