"""What is known of a graph's tensors, and how one node carries that from its inputs to its outputs."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from .._files import InputError

Shape = tuple[int, ...]

# Shapes are computed from tensors of a few elements. The values of larger ones are never read.
MAX_VALUE_SIZE = 256


def sizes_of(kind: onnx.TypeProto) -> list[int | str] | None:
    """A number, a symbol or "?" for each axis; None if even the rank is unknown."""
    if not kind.tensor_type.HasField("shape"):
        return None
    return [
        axis.dim_value if axis.HasField("dim_value") and axis.dim_value >= 0 else axis.dim_param or "?"
        for axis in kind.tensor_type.shape.dim
    ]


@dataclass(frozen=True)
class Tensor:
    type: onnx.TypeProto = field(default_factory=onnx.TypeProto)
    value: NDArray[Any] | None = None
    lost_at: str = ""  # without a shape: a flag's argument for the first tensor on the way here that had none

    @property
    def element(self) -> int:
        return int(self.type.tensor_type.elem_type)

    @property
    def shape(self) -> Shape | None:
        sizes = sizes_of(self.type)
        return None if sizes is None or any(isinstance(size, str) for size in sizes) else tuple(map(int, sizes))

    @property
    def is_small(self) -> bool:
        return self.shape is not None and math.prod(self.shape) <= MAX_VALUE_SIZE

    def reshaped(self, sizes: Sequence[int | str | None] | None) -> "Tensor":
        return Tensor(helper.make_tensor_type_proto(self.element, sizes))


def sizes_text(kind: onnx.TypeProto) -> str:
    return "x".join(map(str, sizes_of(kind) or ["?"]))


def trace_loss(name: str, tensor: Tensor, inputs: Sequence[Tensor]) -> Tensor:
    """A missing shape spreads through tensors, and through the integers that hold shapes."""
    inherited = next((each.lost_at for each in inputs if each.lost_at), "")
    if tensor.shape is None:
        return replace(tensor, lost_at=tensor.lost_at or inherited or f"{name}={sizes_text(tensor.type)}")
    return replace(
        tensor, lost_at=inherited if tensor.element == onnx.TensorProto.INT64 and tensor.value is None else ""
    )


class Sizes:
    """The sizes that the user set: by symbol in `dims`, and by tensor in `shapes`."""

    def __init__(self, dims: Mapping[str, int], shapes: Mapping[str, Shape]) -> None:
        self.dims, self.shapes = dict(dims), shapes
        self._symbols: dict[str, None] = {}
        self._shaped: set[str] = set()

    def bind(self, declared: onnx.TypeProto) -> onnx.TypeProto:
        sizes = sizes_of(declared)
        if sizes is None:
            return declared
        self._symbols.update({size: None for size in sizes if isinstance(size, str) and size != "?"})
        bound = [
            None if size == "?" else self.dims.get(size, size) if isinstance(size, str) else size for size in sizes
        ]
        return Tensor(declared).reshaped(bound).type

    def impose(self, name: str, tensor: Tensor) -> Tensor:
        if name not in self.shapes:
            return tensor
        self._shaped.add(name)
        shape, known = self.shapes[name], sizes_of(tensor.type)
        if known is not None and (
            len(known) != len(shape) or any(isinstance(a, int) and a != b for a, b in zip(known, shape, strict=True))
        ):
            raise InputError(f"--shape {name} does not fit its shape in the model, {sizes_text(tensor.type)}")
        return tensor.reshaped(shape)

    def learn_symbols(self, given: onnx.ValueInfoProto) -> None:
        """An input's shape also sets its symbols wherever else they appear."""
        for symbol, size in zip(sizes_of(given.type) or [], self.shapes.get(given.name, ()), strict=False):
            if isinstance(symbol, str) and symbol != "?":
                self.dims.setdefault(symbol, size)

    def check_all_were_used(self) -> None:
        for name in self.shapes.keys() - self._shaped:
            raise InputError(f"--shape {name}: the model has no tensor of that name")
        for name in self.dims.keys() - self._symbols.keys():
            known = ", ".join(list(self._symbols)[:20]) or "none"
            raise InputError(f"--dim {name}: the model has no such size; it has {known}")


def _infer_types(node: onnx.NodeProto, inputs: Mapping[str, Tensor], opsets: Mapping[str, int]) -> list[Tensor]:
    """Through a model of this one node, since ONNX infers some operators only by expanding them."""
    graph = helper.make_graph(
        [node],
        "node",
        [helper.make_value_info(name, tensor.type) for name, tensor in inputs.items()],
        [],
        [numpy_helper.from_array(tensor.value, name) for name, tensor in inputs.items() if tensor.value is not None],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid(*each) for each in opsets.items()])
    try:
        found = {each.name: each.type for each in onnx.shape_inference.infer_shapes(model).graph.value_info}
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
        found = {}
    for kind in found.values():
        for axis in kind.tensor_type.shape.dim:
            if axis.dim_param.startswith("unk__"):  # numbered anew for each node, so equal names mean nothing
                axis.Clear()
    return [Tensor(found[name]) if name in found else Tensor() for name in node.output]


def _evaluate(node: onnx.NodeProto, inputs: Mapping[str, Tensor], opsets: Mapping[str, int]) -> list[Any] | None:
    from onnx.reference import ReferenceEvaluator  # slow to import, and many models compute no shapes

    names = [[onnx.ValueInfoProto(name=name) for name in side] for side in (inputs, node.output)]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            evaluator = ReferenceEvaluator(helper.make_graph([node], "node", names[0], names[1]), opsets=dict(opsets))
            return list(evaluator.run(None, {name: tensor.value for name, tensor in inputs.items()}))
    except Exception:  # it raises all kinds; the value stays unknown, and layers that need it are reported
        return None


def infer(node: onnx.NodeProto, inputs: Mapping[str, Tensor], opsets: Mapping[str, int]) -> list[Tensor]:
    """The node's outputs, with their values where they are small and follow from constants and shapes."""
    if node.op_type == "GroupNormalization":  # ONNX has no rule for it
        return [Tensor(tensor.type) for tensor in inputs.values()][:1]
    outputs = _infer_types(node, inputs, opsets)
    if not all(tensor.is_small for tensor in outputs) or node.op_type.startswith(("Random", "Bernoulli", "Multinom")):
        return outputs
    if node.op_type in ("Shape", "Size"):  # they read no element, so a view of one serves
        inputs = {
            name: tensor if tensor.shape is None else Tensor(tensor.type, np.broadcast_to(False, tensor.shape))
            for name, tensor in inputs.items()
        }
    values = None if any(tensor.value is None for tensor in inputs.values()) else _evaluate(node, inputs, opsets)
    if values is None:
        return outputs
    return [
        Tensor(tensor.type, np.asarray(value, helper.tensor_dtype_to_np_dtype(tensor.element)))
        for tensor, value in zip(outputs, values, strict=True)
    ]
