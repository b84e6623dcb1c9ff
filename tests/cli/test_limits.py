"""The limits in docs/cases.md that test_reader.py and test_formats.py leave, and the time that long input takes."""

import resource
import subprocess

import pytest
from command import CONVKIT, HEADER, SMALL, convkit, on_cpu

RESULTS = f"{HEADER},op,type,layout,fuse,device,library,algorithm,status,time_us,spread,recipe\n"
RESULT = ",{},8,8,1,8x8,3,1,1,1,1,forward,f16,nhwc,none,cpu,convkit,default,ok,100,0.01,\n"
CUDNN = """I! CuDNN (v91900 56) function cudnnConvolutionForward() called:
i!     xDesc: type=cudnnTensorDescriptor_t:
i!         dataType: type=cudnnDataType_t; val=CUDNN_DATA_HALF (2);
i!         dimA: type=int; val=[{0},8,4,4];
i!         strideA: type=int; val=[128,16,4,1];
i!     wDesc: type=cudnnFilterDescriptor_t:
i!         dataType: type=cudnnDataType_t; val=CUDNN_DATA_HALF (2);
i!         dimA: type=int; val=[8,8,1,1];
i!         format: type=cudnnTensorFormat_t; val=CUDNN_TENSOR_NCHW (0);
i!     convDesc: type=cudnnConvolutionDescriptor_t:
i!         padA: type=int; val=[0,0];
i!         strideA: type=int; val=[1,1];
i!         dilationA: type=int; val=[1,1];
i!     yDesc: type=cudnnTensorDescriptor_t:
i!         dataType: type=cudnnDataType_t; val=CUDNN_DATA_HALF (2);
i!         dimA: type=int; val=[{0},8,4,4];
i!         strideA: type=int; val=[128,16,4,1];
i! Time: 2026-01-01T00:00:00
"""

# A header, and a record whose batch is left open.
FORMATS = {
    "results": (RESULTS, RESULT),
    "plan log": ("", "convkit bench n={},c=8,k=8,input=8x8,filter=3,op=forward --algo direct/stencil\n"),
    "MIOpenDriver": ("", "MIOpenDriver conv -n {} -F 1\n"),
    "MIOpen test": ("", "test_conv2d --int8 --input {} 8 8 8 --weights 8 8 1 1 --pads_strides_dilations 0 0 1 1 1 1\n"),
    "ckProfiler": ("", "ckProfiler grouped_conv_fwd 0 0 1 1 0 1 2 1 {} 8 8 3 3 8 8 1 1 1 1 1 1 1 1\n"),
    "cuDNN": ("", CUDNN),
    "oneDNN": (
        "",
        "onednn_verbose,exec,cpu,convolution,any,forward_training,src_f32::blocked:abcd:f0 wei_f32::blocked:abcd:f0 "
        "dst_f32::blocked:abcd:f0,,alg:convolution_direct,mb{}_ic8oc8_ih8kh1,0.1\n",
    ),
    "benchdnn": ("", "mb{}ic8ih8oc8kh1\n"),
    "cudnn-benchmark": ("", "8 8 8 {} 8 1 1 0 0 1 1 8 8\n"),
}


def records(form, count, distinct=True):
    return "".join(form.format(1 + (i if distinct else i % 10)) for i in range(count))


def cpu_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def assert_linear(work, size):
    """Sixteen times the input may cost three times as much for each piece. A quadratic reader costs 16 times."""

    def cost(pieces):
        before = cpu_seconds()
        work(pieces)
        return (cpu_seconds() - before) / pieces

    assert any(cost(size) < 3 * cost(size // 16) for _ in range(3))


@pytest.mark.parametrize("distinct", [True, False])
@pytest.mark.parametrize("name", FORMATS)
def test_reading_is_linear(name, distinct):
    header, form = FORMATS[name]

    def work(count):
        result = convkit("cases", "-", "--match", "n7c*", stdin=header + records(form, count, distinct))
        assert (result.status, result.column("n")) == (0, ["7"])

    assert_linear(work, 12800 // form.count("\n"))


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(lambda count: RESULTS + records(RESULT, count), id="distinct"),
        pytest.param(lambda count: RESULTS + records(RESULT, count, distinct=False), id="repeats"),
        pytest.param(lambda count: records(RESULTS + RESULT, count // 4), id="joined"),
        pytest.param(lambda count: f"# device:{' a' * 20 * count}\n{RESULTS}{RESULT.format(1)}", id="long comment"),
    ],
)
def test_comparing_is_linear(tmp_path, text):
    def work(count):
        (tmp_path / "run.csv").write_text(text(count))
        assert convkit("compare", tmp_path / "run.csv", tmp_path / "run.csv").status == 0

    assert_linear(work, 8000)


def test_loading_the_tuning_file_is_linear(tmp_path):
    env, file = {"CONVKIT_CACHE_DIR": str(tmp_path)}, tmp_path / "tuning.txt"
    assert on_cpu("verify", SMALL, "--algo", "tuned", env=env).status == 0
    line = file.read_text().splitlines(keepends=True)[0]

    def work(count):
        file.write_text(records(line.replace("\tn=1,", "\tn={},"), count))
        assert on_cpu("verify", SMALL, "-o", "-", env=env).column("note") == ["stored"]

    assert_linear(work, 48000)


def test_endless_input_is_refused():
    done = subprocess.run(["sh", "-c", 'yes | "$0" cases -', CONVKIT], capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and "limit of 1024 MiB" in done.stderr


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        pytest.param("MIOpenDriver conv; " * 65, "limit of 64 commands", id="commands"),
        pytest.param(f"{HEADER}\n,{2**54 + 1},1,1,1,1,1,1,0,0,1", "limit is 2^56 bytes", id="tensor"),
        pytest.param(f"{HEADER}\n,1,1,1,1,1,1,{2**56 + 1},0,0,1", "limit is 2^56", id="stride"),
    ],
)
def test_a_case_past_a_limit_names_it(text, limit):
    result = convkit("cases", "-", stdin=text)
    assert result.status == 2 and limit in result.err


def test_compare_has_the_limits_of_a_case_file(tmp_path):
    (tmp_path / "bad.csv").write_text(RESULTS + "a" * 65537 + "\n" + "bad\n" * 1004)
    with open(tmp_path / "large.csv", "wb") as file:
        file.truncate(2**30 + 1)
    result = convkit("compare", tmp_path / "bad.csv", file.name)
    assert result.status == 2
    assert all(text in result.err for text in ("1024 fields or 65536 bytes", "5 more bad lines", "limit of 1024 MiB"))
