"""The lines of ONEDNN_VERBOSE."""

import pytest
from command import OPS, needs_onednn, on_cpu
from imported import aspects, clean, read, shapes, shapes_of

DESCRIPTOR = "g2mb3_ic16oc8_ih9oh5kh3sh2dh0ph1_iw8ow8kw2sw1dw1pw1"
CASE = "n=3,c=16,k=8,groups=2,input=9x8,filter=3x2,stride=2x1,pad=1,dilation=1x2"
NEW = "src:f32::blocked:acdb::f0 wei:f32:a:blocked:abcde::f0 bia:undef::undef::: dst:f32::blocked:acdb::f0"
OLD = "src_u8::blocked:abcd:f0 wei_s8:p:blocked:aBCde4c:f0 bia_f32::blocked:a:f0 dst_s8::blocked:abcd:f0"


def line(start="onednn_verbose,v1,primitive,exec,cpu,convolution", op="forward_inference", tensors=NEW, attributes=""):
    return f"{start},jit:avx2,{op},{tensors},{attributes},alg:convolution_direct,{DESCRIPTOR},0.0129\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (line(), "forward f32 nhwc"),
        (line("[rank 1] onednn_verbose,v1,1766698413.5,primitive,exec,gpu:0,convolution"), "forward f32 nhwc"),
        (line("onednn_verbose,exec,cpu,convolution", "backward_weights"), "backward_filter f32 nhwc"),
        (line("dnnl_verbose,create:cache_miss,cpu,convolution", tensors=OLD), "forward u8/i8/i8 nchw float_bias"),
        (line(tensors=NEW.replace("acdb", "aBcd16b")), "forward f32"),
        (line(tensors=NEW.replace("f32:a:", "f32::")), "forward f32 nhwc/nchw/nhwc"),
        (line(attributes="attr-fpmath:tf32"), "forward tf32 nhwc"),
        (line(attributes="post_ops:'sum;eltwise_relu;';"), "forward f32 nhwc residual+relu"),
        (line(attributes="attr-post-ops:eltwise_bounded_relu:6 attr-scratchpad:user"), "forward f32 nhwc relu6"),
        (line(attributes="attr-post-ops:sum:0.5+eltwise_tanh"), "forward f32 nhwc residual+residual_scale"),
        (
            "mkldnn_verbose,exec,convolution,gemm:blas,forward_training,fsrc:nchw fwei:goihw fbia:x fdst:nchw,"
            f"alg:convolution_direct,{DESCRIPTOR},2.5",
            "forward nchw bias",
        ),
    ],
)
def test_versions_and_attributes(text, expected):
    result = clean(text)
    assert (shapes(result), aspects(result)) == (shapes_of(CASE), [expected])


def test_deconvolution_is_the_opposite_pass():
    text = line("onednn_verbose,exec,cpu,deconvolution").replace(DESCRIPTOR, "mb1_ic8oc4_iw5ow10kw3sw2dw0pw1")
    result = clean(text + text.replace("forward_inference", "backward_data"))
    assert shapes(result) == shapes_of("n=1,c=4,k=8,input=10,filter=3,stride=2,pad=1") * 2
    assert result.column("op") == ["backward_data", "forward"]


def test_noise_is_passed_over_and_repeats_fold():
    noise = (
        "Epoch 1, loss 0.5\nonednn_verbose,v1,info,oneDNN v3.13.0\n"
        "onednn_verbose,v1,primitive,exec,cpu,pooling,jit,forward_inference,,,alg:pooling_max,mb1ic4_iw8ow4kw2sw2,1\n"
        "onednn_verbose,v1,primitive,create:dispatch,convolution,cpu,convolution,jit,unsupported isa\n"
    )
    assert len(clean((noise + line()) * 2000).rows) == 1


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (line()[:90] + "\n", "cut off"),
        (line()[: -len("1,0.0129\n")] + "\n", "cut off"),
        (line()[:-20], "cut off"),
        (line(op="sideways"), "unknown pass 'sideways'"),
        (line(tensors=NEW.replace("f32", "f8_e4m3")), "unknown type 'f8_e4m3'"),
        (line().replace("kh3", "kh0"), "kh is missing or 0"),
    ],
)
def test_bad_line_is_reported_and_the_rest_kept(bad, cause):
    result = read(line() + bad + line(op="backward_data"))
    assert (result.status, result.column("op"), result.err.count("\n")) == (2, OPS[:2], 1)
    assert "<stdin>:2: " in result.err and cause in result.err


@needs_onednn
@pytest.mark.parametrize("fuse", ["bias+residual+relu6", "hswish", "silu", "gelu"])
def test_what_onednn_prints_is_what_it_was_given(fuse):
    case = "n=2,c=32,k=32,input=9x8,filter=3x2,stride=2x1,pad=1x0,pad_end=1x2,dilation=1x2"
    run = on_cpu("bench", case, "--peer", "onednn", "--op", "all", "--fuse", fuse, env={"ONEDNN_VERBOSE": "1"})
    result = clean("".join(text for text in run.out.splitlines(keepends=True) if "_verbose" in text))
    assert set(shapes(result)) == set(shapes_of(case))
    assert set(result.columns("op", "type", "fuse")) == {(op, "f32", fuse if op == "forward" else "none") for op in OPS}
