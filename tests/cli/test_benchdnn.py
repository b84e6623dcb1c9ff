"""benchdnn's descriptors, batch files and commands."""

import random

import pytest
from command import convkit, on_cpu
from imported import SAMPLES, aspects, clean, read, shapes, shapes_of

GOOD = "mb1ic4ih8oc8kh3"


def test_sample_yields_its_expected_file():
    result, expected = (
        clean((SAMPLES / "benchdnn.txt").read_text()),
        convkit("cases", SAMPLES / "benchdnn.expected.csv"),
    )
    assert shapes(result) == shapes(expected)
    assert set(expected.column("name")) - set(result.column("name")) == {"unnamed"}
    assert aspects(result) == ["forward f32 bias"] * 18 + [""]


def test_file_saved_on_windows():
    text = (SAMPLES / "benchdnn.txt").read_text()
    assert clean("\ufeff" + text.replace("\n", "\r\n")).out == clean(text).out


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            "--dir=FWD_D,BWD_D,bwd_wb --dt=f16",
            ["forward f16", "backward_data f16", "backward_filter f16"],
        ),
        ("--dir=FWD_D,FWD_I", ["forward"]),
        ("--dt=bf16,u8:s8:f32 --stag=axb,abx", ["bf16 nhwc", "bf16 nchw", "u8/i8/f32 nhwc", "u8/i8/f32 nchw"]),
        ("--cfg=bf16bf16f32,f32_wino,s8s8s32", ["bf16/bf16/f32", "f32", "i8/i8/i32"]),
        ("--stag=nchw --wtag=ohwi --dtag=nChw4c", ["nchw/nhwc/nchw_vect_c4"]),
        ("--stag=any,aBx16b", [""]),
        ("--dt=f16 --stag=axb --reset", [""]),
        ("--dt=f16 --dt=", [""]),
        ("--dt=f32 --attr-fpmath=tf32 --alg=wino -v2", ["tf32"]),
        ("--dir=FWD_B,BWD_D --attr-post-ops=sum+relu", ["forward bias+residual+relu", "backward_data"]),
        ("--attr-post-ops=,clip:0:6,add:f32:per_oc+swish:1", ["", "relu6", "bias+silu"]),
        ("--attr-post-ops=relu:0.1,tanh+relu,relu+sum", ["", "relu"]),
        ("--dt=bf16 --bia-dt=f32,bf16", ["bf16 float_bias", "bf16 bias"]),
        ("--deconv", ["backward_data"]),
        (
            "--deconv --dir=FWD_B,BWD_D,BWD_W --dt=f16:f16:f32",
            ["backward_data f32/f16/f16", "forward f32/f16/f16", "backward_filter f32/f16/f16"],
        ),
        ("--matmul --dt=f8_e5m2 2x3:3x4\n--pool mb1ic4ih8kh2\n--conv", [""]),
        ("--dt=f16, \\\n  # a comment\n  bf16 \\\n--stag=axb \\\n", ["f16 nhwc", "bf16 nhwc"]),
    ],
)
def test_options(options, expected):
    assert aspects(clean(f"{options}\n{GOOD}\n")) == expected


@pytest.mark.parametrize(
    ("text", "case"),
    [
        ("--deconv mb1ic8iw5oc4kw4sw2pw1", "n=1,c=4,k=8,input=10,filter=4,stride=2,pad=1"),
        ("--deconv mb1ic8iw5oc4ow10kw3sw2pw1", "n=1,c=4,k=8,input=10,filter=3,stride=2,pad=1"),
        ("--deconv mb1ic8iw5oc4ow10kw3sw2", "n=1,c=4,k=8,input=10,filter=3,stride=2,pad=0,pad_end=1"),
        ("mb1ic4ih8oc8kh3\\\n   sh2ph1", "n=1,c=4,k=8,input=8x8,filter=3,stride=2,pad=1"),
        ("MB1IC4IW8OC8KW3", "n=1,c=4,k=8,input=8,filter=3"),
        ("--mb=5 --mb=0 " + GOOD, "n=1,c=4,k=8,input=8x8,filter=3"),
    ],
)
def test_shapes(text, case):
    assert shapes(clean(text)) == shapes_of(case)


def test_stated_output_is_kept():
    generator = random.Random(7)
    lines, outputs = [], []
    for batch in range(1, 300):
        size, taps, stride, gaps, pad, pad_end = (
            generator.randint(*r) for r in [(13, 30), (1, 4), (1, 4), *[(0, 3)] * 3]
        )
        outputs.append((size + pad + pad_end - (taps - 1) * (gaps + 1) - 1) // stride + 1)
        lines.append(f"mb{batch}ic1oc1_iw{size}ow{outputs[-1]}kw{taps}sw{stride}dw{gaps}pw{pad}")
    rows = clean("\n".join(lines)).columns("input", "filter", "stride", "dilation", "pad", "pad_end")
    assert [(i + p + e - (f - 1) * d - 1) // s + 1 for i, f, s, d, p, e in (map(int, row) for row in rows)] == outputs


def test_commands_start_afresh():
    script = (
        f"set -e\nnumactl -N0 ./benchdnn --deconv --dt=f16 \\\n  {GOOD}n'a' > log && ./benchdnn --conv {GOOD}nb\n"
        f'0:PASSED (3 ms) __REPRO: --conv --dir=BWD_W {GOOD}n"c d*2"\ntests:1 passed:1\n'
    )
    result = clean(script)
    assert (result.column("name"), aspects(result)) == (["a", "b", "c d"], ["backward_data f16", "", "backward_filter"])


def test_descriptor_as_a_name_in_a_case_file():
    for gap in ",", "\t":
        text = f"name,n,c,k,input,filter\n{GOOD},9,4,8,8,3\n".replace(",", gap)
        assert clean(text).columns("name", "n") == [(GOOD, "9")]


def test_includes_share_options_and_are_found_beside_their_file(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "top").write_text("--mb=3,4 --batch=sub/set\n--mb=5 --batch=sub/shapes\n--batch=absent\n")
    (tmp_path / "sub/set").write_text("--dt=f16\n--batch=shapes")
    (tmp_path / "sub/shapes").write_text(f"{GOOD}\nic4oc8ih8\n")
    result = convkit("cases", tmp_path / "top")
    assert result.columns("n", "type") == [("3", "f16"), ("4", "f16"), ("5", "f16")]
    assert result.status == 2 and "sub/shapes:2: " in result.err and "top:3: --batch: cannot open" in result.err


def test_endless_work_is_refused(tmp_path):
    (tmp_path / "loop").write_text(f"{GOOD}\n" + "--batch=loop\n" * 50)
    result = convkit("cases", tmp_path / "loop")
    assert (result.status, len(result.rows), result.err.count("\n")) == (2, 1, 1) and "include itself" in result.err
    result = read(" ".join(f"--{name}=" + "," * 60 for name in ["dir", "dt", "stag", "dtag", "mb"]) + " " + GOOD)
    assert result.status == 2 and "limit of 2000000 problems" in result.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("mb1ic4ih8oc8", "kh is missing"),
        ("mb1ic4ih8kh3", "oc is missing"),
        ("mb1ic4oc8", "size is missing"),
        ("mb1ic4id8iw8oc8kd3kw3", "ih is missing"),
        ("mb1ic4ih8oc8khph1", "kh has no number"),
        ("mb1ic4ih8oc8kh3zz1", "at 'zz1'"),
        ("mb1ic4ih8oc8kh3sh0", "sh is missing or 0"),
        ("mb1ic4ih99999999999999999999oc8kh3", "ih must be from 0"),
        ("mb1ic4ih8oc8oh2kh3ph0", "negative padding"),
        ("g3mb1ic4ih8oc8kh3", "groups"),
        (f"layer {GOOD}", "'layer'"),
        ("--dir=FWD " + GOOD, "unknown direction 'FWD'"),
        ("--dt=f8_e5m2 " + GOOD, "unknown type 'f8_e5m2'"),
        ("--dt=f16:f16", "one type or three"),
        ("--mb=-1", "negative"),
        ("--reset --fast", "--fast is no driver"),
        ("--batch=.", "not a plain file"),
        pytest.param(GOOD + "n" + "x" * 5000, "longer than the limit", id="long word"),
    ],
)
def test_bad_word_is_reported_and_the_rest_kept(line, cause):
    result = read(f"{GOOD}\n{line}\n--reset --mb=7 {GOOD}\n")
    assert (result.status, result.column("n"), result.err.count("\n")) == (2, ["1", "7"], 1)
    assert "<stdin>:2: " in result.err and cause in result.err


def test_good_descriptors_run_beside_a_bad_one():
    result = on_cpu("verify", "-", "-o", "-", stdin=f"--dir=FWD_B,BWD_W ic1oc1\n{GOOD}")
    assert result.status == 2
    assert result.columns("op", "fuse", "status") == [("forward", "bias", "ok"), ("backward_filter", "none", "ok")]
