import random
import sys

import numpy as np
import pytest
from commands import command, module

onnx = pytest.importorskip("onnx")
helper, T = onnx.helper, onnx.TensorProto
node = helper.make_node
OPSETS = [helper.make_opsetid("", 19), helper.make_opsetid("local", 1)]
W = np.ones((4, 4, 3, 3), np.float32)
X = [1, 4, 8, 8]


def graph(nodes, inputs=(), outputs=("y",), element=T.FLOAT, **constants):
    return helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info(name, element, shape) for name, shape in dict(inputs).items()],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )


def model_of(body, functions=()):
    return helper.make_model(body, opset_imports=OPSETS, functions=functions, ir_version=10)


@pytest.fixture
def cases(tmp_path):
    def run(body, *flags, functions=()):
        onnx.save(model_of(body, functions), tmp_path / "model.onnx")
        return module("cases", tmp_path / "model.onnx", *flags)

    return run


def columns(result, *names):
    return [tuple(row.get(name, "") for name in names) for row in result.rows]


def axes(row, name):
    return [int(size) for size in row[name].split("x")]


def taps_of(row):
    """For each axis, how many taps join each position of the case's input to each of its output."""
    shape = (axes(row, name) for name in ("input", "filter", "stride", "pad", "pad_end", "dilation"))
    for size, taps, stride, begin, end, dilation in zip(*shape, strict=True):
        starts = np.arange(0, size + begin + end - (taps - 1) * dilation, stride) - begin
        yield sum(starts + tap * dilation == np.arange(size)[:, None] for tap in range(taps))


def random_layer(rng, operator):
    rank, groups = rng.randint(1, 3), rng.randint(1, 2)
    size, taps, strides, dilations = ([rng.randint(*ends) for _ in range(rank)] for ends in [(7, 9), *[(1, 3)] * 3])
    mode = rng.choice(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
    if operator == "Conv" and mode.startswith("SAME"):  # ONNX Runtime lacks dilation here, and crops for wide strides
        dilations, strides = [1] * rank, list(map(min, strides, taps))
    attributes = {"strides": strides, "dilations": dilations, "group": groups, "auto_pad": mode}
    if mode == "NOTSET":
        attributes["pads"] = [rng.randint(0, 2) for _ in range(2 * rank)]
    if operator == "ConvTranspose":
        attributes["output_padding"] = [rng.randrange(step) for step in strides]
        if mode != "VALID" and rng.random() < 0.4:
            covered = [(size[i] - 1) * strides[i] + (taps[i] - 1) * dilations[i] + 1 for i in range(rank)]
            attributes["output_shape"] = [covered[i] + rng.randint(-3, strides[i] - 1) for i in range(rank)]
    weights = np.ones((2 * groups, 2 if operator == "Conv" else 3, *taps), np.float32)
    return graph([node(operator, ["x", "w"], ["y"], **attributes)], {"x": [2, 2 * groups, *size]}, w=weights)


@pytest.mark.parametrize("operator", ["Conv", "ConvTranspose"])
def test_cases_compute_what_onnx_runtime_does_and_pass_verify(cases, operator):
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    rng, text = random.Random(1), ""
    for _ in range(60):
        layer = random_layer(rng, operator)
        listed = cases(layer)
        (row,) = listed.rows
        x = np.random.default_rng(1).integers(9, size=[a.dim_value for a in layer.input[0].type.tensor_type.shape.dim])
        x[:] = x[:1, :1]
        session = runtime.InferenceSession(model_of(layer).SerializeToString(), options, ["CPUExecutionProvider"])
        (y,) = session.run(None, {"x": x.astype(np.float32)})
        ours = 2 * x[0, 0]
        for taps in taps_of(row):
            ours = np.tensordot(ours, taps, (0, 0 if row["op"] == "forward" else 1))
        assert y.shape[:2] == (int(row["n"]), int(row["k" if operator == "Conv" else "c"]))
        np.testing.assert_array_equal(ours, y[0, 0], str(layer.node))
        text += listed.out
    checked = command("verify", "-", "--device", "cpu", "-o", "-", stdin=text)
    assert (checked.status, [row["status"] for row in checked.rows]) == (0, ["ok"] * 60)


def test_same_padding_with_dilation_and_wide_strides(cases):
    layer = node("Conv", ["x", "w"], ["y"], auto_pad="SAME_LOWER", dilations=[3, 1], strides=[2, 4])
    assert columns(cases(graph([layer], {"x": X}, w=W)), "pad", "pad_end") == [("3x0", "2x0")]


def test_output_padding_of_a_whole_stride(cases):
    layer = node("ConvTranspose", ["x", "w", "b"], ["y"], dilations=[2, 2], output_padding=[1, 1], pads=[2] * 4)
    listed = cases(graph([layer], {"x": X, "b": [4]}, w=W))
    assert columns(listed, "input", "pad", "pad_end", "op", "fuse") == [("9x9", "2x2", "1x1", "backward_data", "")]


@pytest.mark.parametrize(("element", "name"), [(T.FLOAT16, "f16"), (T.BFLOAT16, "bf16"), (T.DOUBLE, "f64")])
def test_types_and_bias(cases, element, name):
    layer = graph([node("Conv", ["x", "w", "b"], ["y"])], {"x": X, "w": W.shape, "b": [4]}, element=element)
    assert columns(cases(layer), "type", "layout", "fuse") == [(name, "nchw", "bias")]


def test_quantised_layers(cases):
    nodes = [
        node("QLinearConv", ["x", "s", "zero", "w", "each", "w_zero", "s", "middle", "b"], ["a"]),
        node("QLinearConv", ["a", "s", "zero", "w", "s", "w_zero", "s", "zero"], ["c"]),
        node("ConvInteger", ["c", "w", "middle"], ["y"]),
    ]
    zeros = {"zero": np.uint8(0), "middle": np.uint8(128), "w_zero": np.int8(0)}
    others = {"w": W.astype(np.int8), "s": np.float32(1), "each": np.ones(4, np.float32), "b": np.ones(4, np.int32)}
    listed = cases(graph(nodes, {"x": X}, element=T.UINT8, **zeros, **others))
    assert columns(listed, "input", "type", "fuse") == [
        ("8x8", "u8/i8/u8", "bias+channel_scales+zero_points"),
        ("6x6", "u8/i8/u8", ""),
        ("4x4", "u8/i8/i32", "zero_points"),
    ]
    assert command("verify", "-", "--device", "cpu", stdin=listed.out).status == 0


def test_shapes_and_weights_that_other_nodes_compute(cases):
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Div", ["shape", "divisors"], ["smaller"]),
        node("Resize", ["x", "", "", "smaller"], ["resized"]),
        node("GroupNormalization", ["resized", "ones", "ones"], ["normal"], num_groups=2),
        node("Constant", [], ["stored"], value=onnx.numpy_helper.from_array(W.astype(np.float16))),
        node("Cast", ["stored"], ["w"], to=T.FLOAT),
        node("Conv", ["normal", "w"], ["y"]),
    ]
    body = graph(nodes, {"x": ["n", 4, 64, 32], "ones": [2]}, divisors=[1, 1, 4, 2])
    assert columns(cases(body, "--dim", "n=3"), "n", "input", "filter") == [("3", "16x16", "3x3")]


def test_external_data_may_be_absent_and_is_never_overwritten(tmp_path):
    path, data = tmp_path / "model.onnx", tmp_path / "weights"
    model = model_of(graph([node("Conv", ["x", "w"], ["y"])], {"x": X}, w=W))
    onnx.save(model, path, save_as_external_data=True, location=data.name, size_threshold=0)
    for target in (path, data):
        before, refused = target.read_bytes(), module("cases", path, "-o", target)
        assert (refused.status, target.read_bytes()) == (2, before) and "is an input" in refused.err
    data.unlink()
    assert module("cases", path, "-o", tmp_path / "cases.csv").status == 0
    assert "y,1,4,4,1,8x8,3x3," in (tmp_path / "cases.csv").read_text()


def test_functions_take_each_calls_attributes(cases):
    inner = node("Conv", ["a", "b", "c"], ["d"], "conv")
    inner.attribute.add(name="strides", ref_attr_name="step", type=onnx.AttributeProto.INTS)
    block = helper.make_function("local", "Block", ["a", "b", "c"], ["d"], [inner], OPSETS, ["step"])
    calls = [
        node("Block", ["x", "w", "bias"], ["t"], "first", domain="local", step=[2, 2]),
        node("Block", ["t", "w"], ["y"], "second", domain="local"),
    ]
    listed = cases(graph(calls, {"x": X, "bias": [4]}, w=W), functions=[block])
    expected = [("first/conv", "8x8", "2x2", "bias"), ("second/conv", "3x3", "1x1", "")]
    assert columns(listed, "name", "input", "stride", "fuse") == expected


def test_branches(cases):
    then = graph([node("Conv", ["x", "w"], ["y"], "then", pads=[0, 0, 2, 2])])
    other = graph([node("Conv", ["x", "w"], ["y"], "else", pads=[2, 2, 0, 0])])
    nodes = [node("If", ["flag"], ["t"], then_branch=then, else_branch=other), node("Conv", ["t", "w"], ["z"])]
    assert columns(cases(graph(nodes, {"x": X, "flag": []}, "z", w=W)), "name") == [("then",), ("else",), ("z",)]
    assert columns(cases(graph(nodes, {"x": X}, "z", w=W, flag=False)), "name") == [("else",), ("z",)]


@pytest.mark.parametrize(("pad", "status", "inputs"), [(1, 0, [("8x8",)]), (0, 2, [])])
def test_a_loop_is_listed_if_its_state_keeps_its_shape(cases, pad, status, inputs):
    layer = node("Conv", ["state", "w"], ["next"], pads=[pad] * 4)
    body = graph([layer], dict.fromkeys(["i", "go", "state"]), ["go", "next"])
    listed = cases(graph([node("Loop", ["count", "", "x"], ["y"], body=body)], {"x": X}, w=W, count=3))
    assert (listed.status, columns(listed, "input")) == (status, inputs)


def test_scan(cases):
    body = graph([node("Conv", ["frame", "w"], ["y"])], {"frame": None})
    nodes = [node("Scan", ["x"], ["t"], body=body, num_scan_inputs=1, scan_output_axes=[2])]
    nodes.append(node("Conv", ["t", "deep"], ["z"]))
    listed = cases(graph(nodes, {"x": [5, *X], "deep": [2, 4, 1, 1, 1]}, "z", w=W))
    assert columns(listed, "input") == [("8x8",), ("5x6x6",)]


def test_sizes_that_are_not_set(cases):
    nodes = [node("Conv", [name, "w"], [f"on_{name}"]) for name in "abc"]
    body = graph(nodes, {"a": ["batch", 4, "side", "side"], "b": [None, 4, -1, 9], "c": X}, ["on_a"], w=W)
    listed = cases(body, "--dim", "side=5")
    assert (listed.status, columns(listed, "name")) == (2, [("on_c",)])
    assert "on_a: the shape of its input 'a' is batch x 4 x 5 x 5" in listed.err
    assert "give --dim batch=? --shape b=?x4x?x9\n" in listed.err
    listed = cases(body, "--dim", "side=5", "--dim", "batch=2", "--shape", "b=3x4x7x9")
    assert (listed.status, columns(listed, "n", "input")) == (0, [("2", "5x5"), ("3", "7x9"), ("1", "8x8")])
    for flag, cause in [
        ("--dim=bach=2", "no such size; it has batch, side"),
        ("--dim=batch=0", "positive size"),
        ("--shape=d=1", "no tensor of that name"),
        ("--shape=b=3x5x7x9", "does not fit its shape in the model, ?x4x?x9"),
    ]:
        refused = cases(body, flag)
        assert (refused.status, refused.out) == (2, "") and cause in refused.err


def test_layers_that_give_no_case_are_named(cases):
    nodes = [
        node("Mystery", ["x"], ["t"], domain="local"),
        node("Relu", ["t"], ["u"]),
        node("Conv", ["u", "w"], ["hidden"]),
        node("Conv", ["x", "w"], ["good"]),
        node("Conv", ["x", "w"], ["grouped"], group=2),
        node("Conv", ["x", "w"], ["still"], strides=[0, 1]),
        node("Conv", ["x", "w"], ["wide"], dilations=[9, 9]),
        node("FusedConv", ["x", "w"], ["foreign"], domain="local"),
    ]
    body = graph(nodes, {"x": X}, ["good"], w=W)
    listed = cases(body)
    assert (listed.status, columns(listed, "name")) == (2, [("good",)])
    for line in [
        "hidden: the shape",
        "grouped: its input has 4",
        "still: strides",
        "wide: its input",
        "foreign: local.",
    ]:
        assert line in listed.err
    assert listed.err.endswith("give --shape t=?\n")
    assert columns(cases(body, "--shape", "t=1x4x5x5"), "name", "input") == [("hidden", "5x5"), ("good", "8x8")]


def test_names_stay_text_and_repeats_fold(cases):
    names = ["=1+1", '#a,"b";@c\n', "é" * 200 + "/last", "repeat"]
    nodes = [node("Conv", ["x", "w"], [f"y{i}"], name, pads=[i % 3] * 4) for i, name in enumerate(names)]
    listed = cases(graph(nodes, {"x": X}, ["y0"], w=W))
    assert columns(listed, "name") == [("'=1+1",), ('\'#a,"b";\\x40c\\x0a',), ("..." + "é" * 123 + "/last",)]
    assert command("cases", "-", stdin=listed.out).out == listed.out


def test_files_without_layers(cases, tmp_path, monkeypatch):
    assert "has no convolutions" in cases(graph([node("Relu", ["x"], ["y"])], {"x": X})).err
    (tmp_path / "text").write_text("name,n,c,k\n")
    for name, cause in [("text", "is not an ONNX model"), ("absent", "No such file")]:
        refused = module("cases", tmp_path / name)
        assert refused.status == 2 and cause in refused.err
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install onnx" in module("cases", tmp_path / "model.onnx").err
