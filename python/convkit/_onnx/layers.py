"""From one of ONNX's convolution nodes to a case."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import onnx
from onnx import TensorProto, helper

from .._case_file import Axes, Case, from_transposed
from .tensors import Shape, Tensor, sizes_of, sizes_text

TYPES: dict[int, str] = {
    TensorProto.DOUBLE: "f64",
    TensorProto.FLOAT: "f32",
    TensorProto.FLOAT16: "f16",
    TensorProto.BFLOAT16: "bf16",
    TensorProto.INT8: "i8",
    TensorProto.UINT8: "u8",
    TensorProto.INT32: "i32",
}
OPERANDS = {
    "Conv": ("x", "w", "bias"),
    "ConvTranspose": ("x", "w", "bias"),
    "ConvInteger": ("x", "w", "x_zero", "w_zero"),
    "QLinearConv": ("x", "x_scale", "x_zero", "w", "w_scale", "w_zero", "y_scale", "y_zero", "bias"),
}


@dataclass(frozen=True)
class Layer:
    name: str
    case: Case | None = None
    output: Tensor | None = None
    problem: str = ""  # why there is no case
    lost_at: str = ""  # as in Tensor


class Invalid(Exception):
    pass


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def is_convolution(node: onnx.NodeProto) -> bool:
    """Runtimes' own kinds count too, so that they are reported and not missed."""
    return bool(re.search("Conv(?!ert)", node.op_type))


def _axes(attributes: Mapping[str, Any], name: str, count: int, least: int) -> Axes:
    values = attributes.get(name) or [least] * count
    if not isinstance(values, list) or len(values) != count or not all(type(n) is int and n >= least for n in values):
        raise Invalid(f"{name} is {values}, but needs {count} whole numbers of at least {least}")
    return tuple(values)


def _auto_pad(attributes: Mapping[str, Any]) -> str:
    mode = attributes.get("auto_pad") or b"NOTSET"
    if mode not in (b"NOTSET", b"VALID", b"SAME_UPPER", b"SAME_LOWER"):
        raise Invalid(f"auto_pad is {mode!r}, which ONNX does not define")
    return str(mode, "ascii")


def _with_total_padding(layer: Case, totals: Sequence[int], mode: str) -> Case:
    totals = [max(total, 0) for total in totals]
    pad = tuple(total // 2 if mode == "SAME_UPPER" else total - total // 2 for total in totals)
    return replace(layer, pad=pad, pad_end=tuple(total - begin for total, begin in zip(totals, pad, strict=True)))


def _as_written(name: str, x: Shape, w: Shape, attributes: Mapping[str, Any]) -> Case:
    rank = len(x) - 2
    if not 1 <= rank <= 3:
        raise Invalid(f"it has {rank} spatial axes, but 1 to 3 are supported")
    if len(w) != len(x) or min(*x, *w) < 1 or tuple(attributes.get("kernel_shape") or w[2:]) != w[2:]:
        raise Invalid(f"input {x} and weights {w} are empty, or do not fit each other or kernel_shape")
    groups = attributes.get("group", 1)
    if not isinstance(groups, int) or groups < 1 or w[0] % groups:
        raise Invalid(f"group is {groups}, which does not divide weights {w}")
    pads = _axes(attributes if _auto_pad(attributes) == "NOTSET" else {}, "pads", 2 * rank, 0)
    stride, dilation = _axes(attributes, "strides", rank, 1), _axes(attributes, "dilations", rank, 1)
    return Case(name, x[0], x[1], w[0], groups, x[2:], w[2:], stride, pads[:rank], pads[rank:], dilation, "forward")


def _ordinary(layer: Case, attributes: Mapping[str, Any]) -> tuple[Case, Axes]:
    """The case and the sizes of the node's output."""
    mode = _auto_pad(attributes)
    if mode.startswith("SAME"):
        axes = zip(layer.input, layer.spans, layer.stride, strict=True)
        layer = _with_total_padding(layer, [(size - 1) // step * step + span - size for size, span, step in axes], mode)
    return layer, layer.output


def _transposed(layer: Case, attributes: Mapping[str, Any]) -> tuple[Case, Axes]:
    rank, mode = len(layer.input), _auto_pad(attributes)
    extras = _axes(attributes, "output_padding", rank, 0)
    covered = [
        (size - 1) * step + span for size, span, step in zip(layer.input, layer.spans, layer.stride, strict=True)
    ]
    wanted: Axes = ()
    if attributes.get("output_shape"):  # some exporters put the batch and the channels first
        wanted = _axes({"output_shape": attributes["output_shape"][-rank:]}, "output_shape", rank, 1)
    elif mode.startswith("SAME"):  # as in ONNX Runtime, it never grows past what the windows cover
        wanted = tuple(min(layer.input[i] * layer.stride[i], covered[i] + extras[i]) for i in range(rank))
    if wanted:
        layer = _with_total_padding(layer, [covered[i] + extras[i] - wanted[i] for i in range(rank)], mode)
    cropped = [covered[i] - layer.pad[i] - layer.pad_end[i] for i in range(rank)]
    sizes = wanted or tuple(cropped[i] + extras[i] for i in range(rank))
    return from_transposed(layer, [sizes[i] - cropped[i] for i in range(rank)]), sizes


def _output_element(operator: str, operands: Mapping[str, Tensor]) -> int:
    if operator == "ConvInteger":
        return TensorProto.INT32
    return operands.get("y_zero", operands["x"]).element or operands["w"].element


def _type_text(x: int, w: int, y: int) -> str:
    names = [TYPES.get(element) for element in (x or w, w or x, y)]
    if None in names:
        raise Invalid("its element type is unknown, or one that convkit lacks")
    return str(names[0]) if len(set(names)) == 1 else "/".join(map(str, names))


def _epilogue(operands: Mapping[str, Tensor]) -> str:
    zeros = [operands[name].value for name in ("x_zero", "y_zero") if name in operands]
    words = {
        "bias": "bias" in operands,
        "channel_scales": math.prod(operands.get("w_scale", Tensor()).shape or ()) > 1,
        "zero_points": any(value is None or value.any() for value in zeros),
    }
    return "+".join(word for word, applies in words.items() if applies)


def _convert(name: str, node: onnx.NodeProto, operands: Mapping[str, Tensor], x: Shape, w: Shape) -> Layer:
    attributes, element = attributes_of(node), _output_element(node.op_type, operands)
    kinds = _type_text(operands["x"].element, operands["w"].element, element)
    layer = replace(_as_written(name, x, w, attributes), type=kinds, layout="nchw", fuse=_epilogue(operands))
    is_transposed = node.op_type == "ConvTranspose"
    takes, gives = (w[0], w[1] * layer.groups) if is_transposed else (w[1] * layer.groups, w[0])
    if takes != layer.c:
        raise Invalid(f"its input has {layer.c} channels, but its weights take {takes}")
    case, sizes = (_transposed if is_transposed else _ordinary)(replace(layer, k=gives), attributes)
    if min(*sizes, *case.input) < 1:
        raise Invalid(f"its input of {'x'.join(map(str, layer.input))} is too small to give an output")
    return Layer(name, case, Tensor(helper.make_tensor_type_proto(element, [layer.n, gives, *sizes])))


def read_layer(name: str, node: onnx.NodeProto, inputs: Sequence[Tensor]) -> Layer:
    if node.domain or node.op_type not in OPERANDS:
        operator = f"{node.domain}.{node.op_type}".lstrip(".")
        return Layer(name, problem=f"{operator} is not read, only ONNX's {', '.join(OPERANDS)}")
    sources = {role: source for role, source in zip(OPERANDS[node.op_type], node.input, strict=False) if source}
    operands = {role: tensor for role, tensor in zip(OPERANDS[node.op_type], inputs, strict=False) if role in sources}
    shapes = []
    for role, word in (("x", "input"), ("w", "filter")):
        if role not in operands:
            return Layer(name, problem=f"it has no {word}")
        if (shape := operands[role].shape) is None:
            known = " x ".join(map(str, sizes_of(operands[role].type) or ["unknown"]))
            lost_at = operands[role].lost_at or f"{sources[role]}={sizes_text(operands[role].type)}"
            return Layer(name, problem=f"the shape of its {word} '{sources[role]}' is {known}", lost_at=lost_at)
        shapes.append(shape)
    try:
        return _convert(name, node, operands, *shapes)
    except Invalid as error:
        return Layer(name, problem=str(error))
