"""One pass over a model's nodes, into subgraphs and local functions, that meets each convolution with its shapes."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import onnx
from onnx import helper, numpy_helper

from .layers import Layer, attributes_of, is_convolution, read_layer
from .tensors import Sizes, Tensor, infer, trace_loss


@dataclass(frozen=True)
class Scope:
    tensors: ChainMap[str, Tensor]
    opsets: Mapping[str, int]
    prefix: str = ""  # the calls that lead here

    def get(self, name: str) -> Tensor:
        return self.tensors.get(name) or Tensor()


def _opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {"" if each.domain == "ai.onnx" else each.domain: each.version for each in imports}


def _specialise(
    nodes: Iterable[onnx.NodeProto], attributes: Mapping[str, onnx.AttributeProto], absent: set[str]
) -> None:
    """Gives a function's nodes the attributes of one call, and takes away the inputs that the call leaves out."""
    for node in nodes:
        node.input[:] = ["" if name in absent else name for name in node.input]
        for index, attribute in reversed(list(enumerate(node.attribute))):
            name, source = attribute.name, attribute.ref_attr_name
            if not source:
                _specialise(attribute.g.node, attributes, absent)
            elif source in attributes:
                attribute.CopyFrom(attributes[source])
                attribute.name = name
            else:
                del node.attribute[index]


def _either(one: Tensor, other: Tensor) -> Tensor:
    return Tensor(one.type) if one.type == other.type else one.reshaped(None)


def _slice(tensor: Tensor, axis: int) -> Tensor:
    if not tensor.shape:
        return tensor.reshaped(None)
    return tensor.reshaped([size for index, size in enumerate(tensor.shape) if index != axis % len(tensor.shape)])


def _stack(tensor: Tensor, axis: int, length: int | None) -> Tensor:
    if tensor.shape is None:
        return tensor.reshaped(None)
    axis %= len(tensor.shape) + 1
    return tensor.reshaped([*tensor.shape[:axis], length, *tensor.shape[axis:]])


class Walk:
    def __init__(self, model: onnx.ModelProto, sizes: Sizes, folder: Path) -> None:
        self.layers: list[Layer] = []
        self.external_files: set[Path] = set()
        self._model, self._sizes, self._folder = model, sizes, folder
        self._functions = {(each.domain, each.name, each.overload): each for each in model.functions}

    def run(self) -> None:
        for given in self._model.graph.input:
            self._sizes.learn_symbols(given)
        self._graph(self._model.graph, [], Scope(ChainMap(), _opsets(self._model.opset_import)))

    def _constant(self, stored: onnx.TensorProto) -> Tensor:
        tensor = Tensor(helper.make_tensor_type_proto(stored.data_type, stored.dims))
        self.external_files.update(self._folder / each.value for each in stored.external_data if each.key == "location")
        try:
            return (
                replace(tensor, value=numpy_helper.to_array(stored, str(self._folder))) if tensor.is_small else tensor
            )
        except (OSError, ValueError, TypeError, onnx.checker.ValidationError):  # such as external data that is absent
            return tensor

    def _graph(self, graph: onnx.GraphProto, arguments: Sequence[Tensor], outer: Scope) -> list[Tensor]:
        scope = replace(outer, tensors=outer.tensors.new_child())
        for index, given in enumerate(graph.input):
            declared = Tensor(self._sizes.bind(given.type))
            tensor = arguments[index] if index < len(arguments) and arguments[index].element else declared
            scope.tensors[given.name] = self._sizes.impose(given.name, tensor)
        scope.tensors.update({stored.name: self._constant(stored) for stored in graph.initializer})
        for sparse in graph.sparse_initializer:
            kind = helper.make_tensor_type_proto(sparse.values.data_type, sparse.dims)
            scope.tensors[sparse.values.name] = Tensor(kind)
        self._nodes(graph.node, [*graph.value_info, *graph.output], scope)
        return [scope.get(each.name) for each in graph.output]

    def _nodes(self, nodes: Iterable[onnx.NodeProto], notes: Iterable[onnx.ValueInfoProto], scope: Scope) -> None:
        """The shapes that the file notes may be stale, so they only stand in for those that cannot be inferred."""
        noted = {each.name: Tensor(self._sizes.bind(each.type)) for each in notes}
        for node in nodes:
            inputs = [scope.get(name) for name in node.input]
            outputs = self._node(node, inputs, scope)
            for index, name in enumerate(node.output):
                tensor = outputs[index] if index < len(outputs) else Tensor()
                if tensor.shape is None and name in noted and (noted[name].shape is not None or not tensor.element):
                    tensor = tensor if name in self._sizes.shapes and tensor.element else noted[name]
                if name in self._sizes.shapes and not tensor.element and inputs:  # from an unknown operator
                    tensor = inputs[0].reshaped(None)
                if name:
                    scope.tensors[name] = trace_loss(name, self._sizes.impose(name, tensor), inputs)

    def _node(self, node: onnx.NodeProto, inputs: list[Tensor], scope: Scope) -> list[Tensor]:
        if node.domain == "ai.onnx":
            node.domain = ""
        name = scope.prefix + (node.name or next(iter(node.output), node.op_type))
        if function := self._functions.get((node.domain, node.op_type, node.overload)):
            return self._call(function, node, inputs, Scope(ChainMap(), scope.opsets, name + "/"))
        if is_convolution(node):
            self.layers.append(read_layer(name, node, inputs))
            if output := self.layers[-1].output:
                return [output]
        graphs = {each.name: each.g for each in node.attribute if each.HasField("g")}
        if graphs:
            return self._control_flow(node, graphs, inputs, scope)
        if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
            return [self._constant(node.attribute[0].t)]
        return infer(node, {name: scope.get(name) for name in node.input if name}, scope.opsets)

    def _call(
        self, function: onnx.FunctionProto, call: onnx.NodeProto, inputs: list[Tensor], scope: Scope
    ) -> list[Tensor]:
        body = onnx.FunctionProto()
        body.CopyFrom(function)
        given = {name: tensor for name, tensor, source in zip(body.input, inputs, call.input, strict=False) if source}
        attributes = {each.name: each for each in [*body.attribute_proto, *call.attribute]}
        _specialise(body.node, attributes, set(body.input) - set(given))
        scope = replace(scope, tensors=ChainMap(given), opsets={**scope.opsets, **_opsets(body.opset_import)})
        self._nodes(body.node, body.value_info, scope)
        return [scope.get(name) for name in body.output]

    def _control_flow(
        self, node: onnx.NodeProto, graphs: Mapping[str, onnx.GraphProto], inputs: list[Tensor], scope: Scope
    ) -> list[Tensor]:
        if node.op_type == "If" and inputs and graphs.keys() == {"then_branch", "else_branch"}:
            if inputs[0].value is not None:
                return self._graph(graphs["then_branch" if inputs[0].value.any() else "else_branch"], [], scope)
            return list(map(_either, *(self._graph(graphs[key], [], scope) for key in ("then_branch", "else_branch"))))
        if node.op_type == "Loop" and "body" in graphs:
            state, steps = self._repeat(graphs["body"], [Tensor(), Tensor()], inputs[2:], [], scope)
            return state + [_stack(each, 0, None) for each in steps]
        if node.op_type == "Scan" and "body" in graphs and scope.opsets.get("", 0) > 8:
            return self._scan(node, graphs["body"], inputs, scope)
        for graph in graphs.values():
            self._graph(graph, [], scope)
        return []

    def _scan(self, node: onnx.NodeProto, body: onnx.GraphProto, inputs: list[Tensor], scope: Scope) -> list[Tensor]:
        attributes = attributes_of(node)
        count = attributes.get("num_scan_inputs", 1)
        scanned = list(zip(inputs[-count:], attributes.get("scan_input_axes", [0] * count), strict=False))
        length = next((each.shape[axis % len(each.shape)] for each, axis in scanned if each.shape), None)
        state, steps = self._repeat(body, [], inputs[:-count], [_slice(*each) for each in scanned], scope)
        axes = attributes.get("scan_output_axes", [0] * len(steps))
        return state + [_stack(each, axis, length) for each, axis in zip(steps, axes, strict=False)]

    def _repeat(
        self, body: onnx.GraphProto, counters: list[Tensor], state: list[Tensor], slices: list[Tensor], scope: Scope
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The final state of a loop, and what one turn gives. State that changes its shape has none."""
        first_layer, first_state = len(self.layers), 1 if counters else 0  # a Loop gives its condition first
        state = [Tensor(each.type) for each in state]
        while True:
            outputs = self._graph(body, [*counters, *state, *slices], scope)[first_state:]
            settled = [
                old if old.shape is None else _either(old, new) for old, new in zip(state, outputs, strict=False)
            ]
            if settled == state:
                return state, outputs[len(state) :]
            state = settled
            del self.layers[first_layer:]
