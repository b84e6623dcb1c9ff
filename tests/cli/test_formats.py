"""Cases from the files, scripts and logs of cudnn-benchmark, MIOpen and Composable Kernel."""

import random
import re
from pathlib import Path

import pytest
from command import OPS, convkit

SAMPLES = Path(__file__).with_name("samples")
SHAPE = ("n", "c", "k", "groups", "input", "filter", "stride", "pad", "pad_end", "dilation")
PASSES = dict(zip("fdwic", [*OPS, "im2col", "col2im"], strict=True))
DRIVER = "MIOpenDriver conv -n 1 -c 4 -H 8 -W 8 -k 6"
LOGGED = "MIOpen(HIP): Command [LogCmdConvolution] ./bin/" + DRIVER
TEST = "test_conv2d --input 2 4 8 8 --weights 6 4 3 3 --pads_strides_dilations 0 0 1 1 1 1"
CK_SHAPE = "2 2 3 6 4 3 3 8 8 1 1 1 1 0 0 0 0"
CK = f"ckProfiler grouped_conv_fwd 1 1 0 0 0 1 {CK_SHAPE}"
BENCHMARK_ROW = "8\t8\t4\t4\t6\t3\t3\t0\t0\t1\t1\t6\t6"
NATIVE = "name,n,c,k,input,filter\nown,5,4,6,8x8,3"


def cases(text, *arguments):
    return convkit("cases", "-", *arguments, stdin=text)


def distinct(items):
    return list(dict.fromkeys(items))


# For each sample: the lines that are bad, and the passes, type and layout of each good one that is no repeat.
EXPECTED = {
    "cudnn-benchmark-cases.txt": ([], None),
    "miopen-test.txt": (
        ["12"],
        "fdw f16 nchw, fw bf16 nchw, fdw f16 nchw, f f32 nchw, dw f32 nchw, fdw f16 nhwc, f i8/i8/i32 nchw, "
        "fdw f32 nchw, fdw f32 nchw",
    ),
    "miopendriver.log": (
        [],
        "f f32 nchw, d f16 nhwc, w bf16 nchw, f i8 nchw, f f16 nhwc, f f32 nchw, d f32 nchw, w f32 nchw, "
        "fdw f32 nchw, dw bf16 nchw, fd f16 nchw, d f32 nchw",
    ),
    "ckprofiler.txt": (
        [],
        "f f16 nhwc, f f32 gnhwc, f bf16 nchw, f i8 gnhwc, f f16 nhwc, d f16 gnhwc, d bf16 nhwc, w f16 gnhwc, "
        "w bf16 nhwc, i f32 gnhwc, c f16 nhwc",
    ),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_sample(name):
    bad_lines, lines = EXPECTED[name]
    result = convkit("cases", SAMPLES / name)
    expected = convkit("cases", (SAMPLES / name).with_suffix(".expected.csv"))
    assert distinct(result.columns(*SHAPE)) == expected.columns(*SHAPE)
    assert re.findall(rf"{name}:(\d+): (?!note)", result.err) == bad_lines
    assert result.status == (2 if bad_lines else 0)
    if lines:
        rows = [(PASSES[op], *rest) for ops, *rest in map(str.split, lines.split(",")) for op in ops]
        assert result.columns("op", "type", "layout") == rows
    assert cases(result.out).out == result.out


READINGS = {
    DRIVER + " -F 5 -b 1": {"op": ["forward", "backward_filter"], "fuse": ["bias", "none"]},
    DRIVER + " -F 1 -p 1 -z valid": {"pad": ["0x0"]},
    DRIVER + " -F 1 -W 9 -u 2 -v 2 -y 5 -x 5 -z same": {"pad": ["1x2"]},
    DRIVER + " -F 1 -l 2 -z same": {"pad": ["0x0"]},
    DRIVER + " -F 1 -_ 3 -! 5 -@ 2 -$ 1 -# 3 -^ 2 # -n 7": {"n": ["1"], "stride": ["3x1x1"], "pad": ["1x0x0"]},
    DRIVER + " -F 2 -m trans -I NHWC": {"op": ["forward"], "input": ["10x10"], "layout": ["nchw/nchw/nhwc"]},
    DRIVER + " -F 1 -m trans -l 2 -p 1 -Y 1": {"input": ["11x10"], "pad": ["1x0"], "pad_end": ["0x0"]},
    DRIVER + " -F 1 -m trans -g 2": {"c": ["6"], "k": ["4"]},
    LOGGED + " -F 1 -m trans -g 2": {"c": ["12"], "k": ["4"]},
    DRIVER + f" -F 1 2>/dev/null && {DRIVER} -F 2 > log": {"op": OPS[:2]},
    DRIVER + " \\\n  -F 1 \\\r\n -n 9": {"n": ["9"]},
    "convfp16 -F 4 -n 3": {"n": ["3"], "type": ["f16"]},
    "MIOpenDriver convint8": {"op": ["forward"]},
    TEST.replace("d ", "d \\\n --double \\\n", 1): {"type": ["f64"] * 3},
    TEST + " --int8 --output_type float --pmode same": {"type": ["i8/i8/f32"], "pad": ["1x1"]},
    TEST.replace("6 4", "4 3").replace("1 1 1 1", "3 3 1 1")
    + " --cmode trans --group-count 2 --trans_output_pads 1 0 --disable-forward": {
        "op": ["forward", "backward_filter"],
        "c": ["6"] * 2,
        "input": ["21x20"] * 2,
    },
    CK.replace("fwd 1 1", "fwd 8 2") + " --instance 3": {"type": ["tf32"], "layout": ["nchw/nhwc/nchw"]},
    "ckProfiler grouped_conv_bwd_weight 2 0 0 0 0 1 1 1 3 6 4 3 8 1 1 0 0 1": {
        "type": ["bf16/f32/bf16"],
        "layout": ["nchw"],
    },
}


@pytest.mark.parametrize("line", READINGS)
def test_line_is_read_from_a_file_or_an_argument(line):
    result = cases(line)
    assert (result.status, result.err) == (0, "")
    assert {name: result.column(name) for name in READINGS[line]} == READINGS[line]
    assert convkit("cases", line).out == result.out


BAD_LINES = {
    "MIOpenDriver convfp8 -n 1": "convfp8 has a type that convkit does not run",
    DRIVER + " --in_hh 3": "'--in_hh' is not a flag",
    DRIVER + " -y": "-y has no value",
    DRIVER + " -y 3q": "fil_h: '3q' is not a whole number",
    DRIVER + " -u 0 -z same": "stride is 0 on axis 1",
    DRIVER + " -g 3": "c (4) is not divisible",
    DRIVER + " -F 8": "forw is 8",
    DRIVER + " -_ 4": "spatial_dim is 4",
    DRIVER + " -m full": "unknown mode 'full'",
    DRIVER + " -z full": "unknown padding mode 'full'",
    DRIVER + " -f CHWN": "unknown layout 'CHWN'",
    DRIVER + " -m trans -Y 1": "the output padding is 1",
    DRIVER + " -m trans -p 5": "output is empty on axis 1",
    DRIVER + f" -m trans -v {2**62}": "output is too large on axis 2",
    DRIVER + " -t 1" * 300: "limit of 512 words",
    LOGGED: "cut short",
    TEST + " --float8": "'--float8' is not a flag or type",
    TEST + " 1": "--pads_strides_dilations has 7 values, not 6",
    TEST + " --cmode": "--cmode has 0 values",
    TEST + " --group-count 2": "--input has 4 channels, but --weights takes 8",
    TEST + " --int8 --disable-forward": "every pass is disabled",
    "test_conv2d --half --all": "--input is missing",
    CK + " 1 1": "has 25 arguments",
    CK.replace("fwd 1", "fwd 4"): "type 4 is none that convkit runs",
    CK.replace(CK_SHAPE, "3" + CK_SHAPE[1:]): "dims is 3",
    CK.replace(" 6 ", f" {2**62} "): "channels are too many",
    CK.replace("grouped_", ""): "operation 'conv_fwd' is none that convkit reads",
    f"ckProfiler grouped_conv_bwd_weight 1 0 0 0 0 1 {CK_SHAPE} 1": "GNCHW",
}


@pytest.mark.parametrize("line", BAD_LINES, ids=BAD_LINES.values())
def test_bad_line_is_reported_once_and_the_rest_are_kept(line):
    result = cases(f"{DRIVER} -F 1\n{line}\n{CK}\n")
    assert (result.status, result.column("n")) == (2, ["1", "3"])
    (report,) = result.err.splitlines()
    assert report.startswith("convkit: <stdin>:2: ")
    assert BAD_LINES[line] in report


NOISE = [
    b" 45%|\xe2\x96\x88\xe2\x96 | 9/20 [00:01<00:02, 5.1it/s]\r" * 3,
    b"\x00\xff\xfe\x1b[",
    b"=" * 200000,
    b"0 1 2 3 4 5 6 7 8 9 10 11 12",
    b"stats: name, n, c, ho, wo, y, x, k, flopCnt",
    b"python train.py --input images --weights best.pt",
    b"MIOpenDriver pool -n 1",
    b"# " + DRIVER.encode(),
]


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_formats_mix_with_each_other_and_with_noise(end):
    parts = [f"\0\x1b[1;32m{DRIVER}\x1b[0m -F 1\x1b[K", TEST + " --int8", CK, BENCHMARK_ROW, "\ufeff" + NATIVE]
    draw = random.Random(len(end))
    for _ in range(5):
        order = draw.sample(range(len(parts)), len(parts))
        lines = [line for i in order for line in (parts[i].encode(), *NOISE[:3], *NOISE[4:])]
        result = cases(end.join([NOISE[3], *lines]))
        assert (result.status, result.err) == (0, "")
        assert result.column("n") == [str(i + 1) for i in order]


def test_bad_rows_of_tables_in_a_log_are_reported():
    result = cases(f"{CK}\n{NATIVE}\nshort,1,1,1\n{BENCHMARK_ROW}\n{BENCHMARK_ROW[:-4]}\n")
    assert (result.status, result.column("n")) == (2, ["3", "5", "4"])
    assert re.findall(r"<stdin>:(\d+):", result.err) == ["4", "6"]


def test_a_row_named_after_a_command_stays_a_row():
    assert cases(NATIVE.replace("own", DRIVER)).columns("name", "n") == [(DRIVER, "5")]


def test_unknown_format_gets_one_message():
    result = cases(b"\n".join(NOISE[5:]))
    (report,) = result.err.splitlines()
    assert result.status == 2
    assert all(name in report for name in ("cudnn-benchmark", "MIOpenDriver", "MIOpen test", "ckProfiler", "n,c,k"))


def test_a_command_copied_from_a_web_page_is_read():
    pasted = cases(f"{CK}\n{DRIVER}\n".replace(" ", "\N{NO-BREAK SPACE}"))
    assert (pasted.status, pasted.out) == (0, cases(f"{CK}\n{DRIVER}\n").out)


def test_a_results_header_may_have_any_letter_case():
    result = cases("N,C,K,Input,Filter,Library,Recipe\n1,8,8,8,3,convkit,\n1,8,8,8,3,cudnn,\n")
    assert (len(result.rows), result.err) == (1, "")


def test_only_imported_repeats_fold():
    assert len(cases(f"{BENCHMARK_ROW}\n" * 2).rows) == 1
    assert len(cases(f"{NATIVE}\n" * 2).rows) == 2


def test_cases_that_options_make_alike_fold():
    text = f"{DRIVER}\n{DRIVER.replace('conv', 'convfp16')} -n 2\n"
    assert len(cases(text).rows) == 6
    assert cases(text, "--op", "all", "--type", "f64", "--batch", 3).column("op") == OPS


def test_the_limit_counts_distinct_cases():
    lines = "".join(f"MIOpenDriver conv -n {n} -F 1\n" for n in range(1, 1001))
    result = cases(lines * 101)
    assert (result.status, result.column("n")) == (0, [str(n) for n in range(1, 1001)])


def test_a_flood_of_bad_lines_is_counted():
    result = cases("MIOpenDriver convfp8\n" * 1005 + CK)
    assert (result.status, len(result.rows), len(result.err.splitlines())) == (2, 1, 1001)
    assert "5 more bad lines" in result.err
