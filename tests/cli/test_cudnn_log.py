"""cuDNN's API log, of legacy calls and of the graph API."""

import itertools
import random
import re

import pytest
from command import convkit
from imported import SAMPLES, aspects, clean, read, shapes, shapes_of

LEGACY, FUSED, GRAPH = (
    (SAMPLES / f"{name}.log").read_text() for name in ["cudnn-api", "pytorch-legacy", "pytorch-graph"]
)


def records(text, function):
    return [record for record in re.split(r"(?m)^(?=[IW]! )", text) if function + "(" in record and "dimA" in record]


FORWARD = records(LEGACY, "cudnnConvolutionForward")[0]
PLAIN_GRAPH, *_, FUSED_GRAPH = records(GRAPH, "cudnnBackendExecute")


def test_legacy_sample_yields_its_expected_file():
    result = clean(LEGACY)
    assert shapes(result) == shapes_of(SAMPLES / "cudnn-api.expected.csv")
    assert aspects(result) == ["forward f16 nhwc", "backward_data f32 nchw", "backward_filter bf16 nchw"]


def test_pytorch_yields_the_layers_that_it_ran():
    result, expected = clean(GRAPH * 2), convkit("cases", SAMPLES / "pytorch-graph.expected.csv")
    assert (shapes(result), aspects(result)) == (shapes(expected), aspects(expected))
    assert clean(FUSED).rows == result.rows[-2:]
    assert clean(LEGACY + GRAPH).rows[3:] == result.rows


def test_processes_behind_a_launcher():
    logs = [LEGACY, PLAIN_GRAPH, FUSED_GRAPH]
    mixed = "".join(
        f"2026-01-31T08:00:{tick % 60:02}.{tick}Z [1,{rank}]<stderr>: {line}\r\nstep {tick}, loss 0.1\r\n"
        for tick, lines in enumerate(itertools.zip_longest(*map(str.splitlines, logs), fillvalue=""))
        for rank, line in enumerate(lines)
    )
    assert sorted(clean(mixed).out.splitlines()) == sorted(clean("".join(logs)).out.splitlines())


def test_uneven_padding():
    uneven = PLAIN_GRAPH.replace("upperPadA: type=int; val=[1,2]", "upperPadA: type=int; val=[0,1]")
    uneven = uneven.replace("lowerPadA: type=int; val=[1,2]", "lowerPadA: type=int; val=[1,3]")
    assert clean(uneven).columns("pad", "pad_end") == [("1x3", "0x1")]


def test_channels_of_vectors_are_counted_singly():
    legacy = FORWARD.replace("CUDNN_DATA_HALF (2)", "CUDNN_DATA_INT8x4 (5)").replace("[32,128,", "[32,32,")
    assert clean(legacy).columns("c", "k", "type", "layout") == [("256", "128", "i8", "nchw_vect_c4")]
    graph = re.sub(r"(?m)^(i! +)uid:", r"\1vectCount: type=int64_t; val=32;\n\1uid:", PLAIN_GRAPH)
    assert clean(graph.replace("[8,64,", "[8,2,")).columns("c", "k", "layout") == [("1024", "64", "nchw_vect_c32")]


@pytest.mark.parametrize(
    ("old", "new", "fuse"),
    [
        ("3.40282e+38", "6", "bias+residual+relu6"),
        ("RELU_FWD", "GELU_FWD", "bias+residual+gelu"),
        ("RELU_FWD", "TANH_FWD", "bias+residual"),
        ("POINTWISE_ADD", "POINTWISE_MAX", ""),
    ],
)
def test_graph_fuses_up_to_the_first_step_that_convkit_lacks(old, new, fuse):
    assert aspects(clean(FUSED_GRAPH.replace(old, new))) == [f"forward f16 nhwc {fuse}".strip()]


@pytest.mark.parametrize("record", [FORWARD, FUSED_GRAPH], ids=["legacy", "graph"])
def test_record_cut_anywhere_is_reported_or_right(record):
    """Each cut record has a batch of its own, so that none hides behind another."""
    batch = re.search(r"dimA: type=int; val=\[(\d+),", record)[1]
    generator = random.Random(3)
    cuts = [generator.randrange(record.index("\n"), len(record)) for _ in range(200)]
    parts = [record[:cut].replace(f"[{batch},", f"[{100 + i},") + "\n" for i, cut in enumerate(cuts)]
    result, whole = read("".join(parts)), clean(record)
    assert result.status == 2 and result.rows
    assert result.err.count("the record is cut off") + len(result.rows) == len(cuts)
    assert set(aspects(result)) == set(aspects(whole))
    assert {shape[1:] for shape in shapes(result)} == {shapes(whole)[0][1:]}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[32,64,56,40]", "[32,64,56,x]", "dimA of xDesc is '[32,64,56,x]'"),
        ("[32,64,56,40]", "[32,65,56,40]", "65 channels"),
        ("[32,128,28,20]", "[32,128,27,20]", "the output's dimA"),
        ("[128,64,3,3]", "[128,64,3]", "the filter 3"),
        ("val=[2,2]", "val=[2]", "strideA has 1 values"),
        ("val=[2,2]", "val=[0,2]", "stride is 0"),
        ("groupCount: type=int; val=1", "groupCount: type=int; val=2", "groupCount is 2"),
        ("CUDNN_DATA_HALF (2)", "CUDNN_DATA_FP8_E4M3 (12)", "FP8_E4M3"),
        ("wDesc", "other", "wDesc is missing"),
        pytest.param("i!     xData", "i!     a: b\n" * 5000 + "i!     xData", "longer than the limit", id="long"),
    ],
)
def test_bad_record_is_reported_and_the_rest_kept(old, new, cause):
    result = read("starting\n" + FORWARD.replace(old, new) + PLAIN_GRAPH)
    assert (result.status, result.column("n"), result.err.count("\n")) == (2, ["8"], 1)
    assert "<stdin>:2: " in result.err and cause in result.err
