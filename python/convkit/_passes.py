"""The three passes on arrays."""

from collections.abc import Sequence
from typing import Any, SupportsIndex

from ._arguments import (
    Padding,
    PerAxis,
    read_activation,
    read_algorithm,
    read_geometry,
    read_shape,
    require_bias_type,
    require_float,
    require_like,
    require_shape,
)
from ._call import Call
from ._problem import Feature, Layout, Operation, Problem, memory_order
from ._views import ELEMENTS, SupportsDLPack, View


def _order_of(first: View, second: View) -> Layout:
    return memory_order((first.shape, first.strides), (second.shape, second.strides))


def _with_tensors(problem: Problem, order: Layout, x: View, w: View, y: View) -> Problem:
    return problem._replace(x=x.tensor(order), w=w.tensor(order), y=y.tensor(order))


def _read_bias(call: Call, bias: SupportsDLPack, y: View) -> View:
    """As a tensor of one pixel."""
    view = call.read("bias", bias)
    require_shape("bias", view, y.shape[1:2])
    require_bias_type(view, y)
    return view._replace(shape=(1, *view.shape, 1), strides=(0, *view.strides, 0))


def _read_residual(call: Call, residual: SupportsDLPack, y: View) -> View:
    view = call.read("residual", residual)
    require_shape("residual", view, y.shape)
    if view.element != y.element:
        raise TypeError(f"residual has type {view.element.name}, but the result has {y.element.name}")
    return view


def conv(
    x: SupportsDLPack,
    w: SupportsDLPack,
    bias: SupportsDLPack | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    residual: SupportsDLPack | None = None,
    activation: str | None = None,
    algorithm: str | None = None,
) -> Any:
    """Gives activation(x * w + bias + residual), in x's kind of array and memory order. Integers give int32.

    x is (N, C, ...) and w is (K, C / groups, ...), in any memory layout. `padding` is a number, or per axis a number or
    a (begin, end) pair. `activation` is "relu", "relu6", "hswish", "silu" or "gelu". `algorithm` is a family such as
    "winograd", or "tuned" for the fastest plan by measurement.
    """
    algorithm, (function, clamp) = read_algorithm(algorithm), read_activation(activation)
    with Call("x", x) as call:
        a, b = call.read("x", x), call.read("w", w)
        require_like("w", b, "x", a)
        problem, y_shape = read_geometry(
            Operation.FORWARD, ("x", a.shape), ("w", b.shape), stride, padding, dilation, groups
        )
        order = call.result_layout(_order_of(a, b))
        result, out = call.empty(ELEMENTS["int32"] if a.element.is_integer else a.element, y_shape, order)
        offsets = None if bias is None else _read_bias(call, bias, out)
        addend = None if residual is None else _read_residual(call, residual, out)
        if y_shape[0]:
            problem = _with_tensors(problem, order, a, b, out)._replace(
                features=(Feature.BIAS if offsets else 0) | (Feature.RESIDUAL if addend else 0),
                bias_type=offsets.element.type if offsets else 0,
                activation=function,
                clamp=clamp,
            )
            offsets = call.dense(offsets, order) if offsets else None
            addend = call.dense(addend, order) if addend else None
            call.run(problem, algorithm, a, b, out, offsets, addend)
        return call.finish(result)


def conv_backward_data(
    dy: SupportsDLPack,
    w: SupportsDLPack,
    input_shape: Sequence[SupportsIndex],
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    algorithm: str | None = None,
) -> Any:
    """Gives the gradient of `conv` by x, whose shape (N, C, ...) is `input_shape`: the transposed convolution of dy."""
    algorithm, x_shape = read_algorithm(algorithm), read_shape("input_shape", input_shape)
    with Call("dy", dy) as call:
        a, b = call.read("dy", dy), call.read("w", w)
        require_float("dy", a)
        require_like("w", b, "dy", a)
        problem, y_shape = read_geometry(
            Operation.BACKWARD_DATA, ("input_shape", x_shape), ("w", b.shape), stride, padding, dilation, groups
        )
        require_shape("dy", a, y_shape)
        order = call.result_layout(_order_of(a, b))
        result, out = call.empty(a.element, x_shape, order)
        if y_shape[0]:
            call.run(_with_tensors(problem, order, out, b, a), algorithm, a, b, out)
        return call.finish(result)


def conv_backward_filter(
    x: SupportsDLPack,
    dy: SupportsDLPack,
    filter_shape: Sequence[SupportsIndex],
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: SupportsIndex = 1,
    algorithm: str | None = None,
) -> Any:
    """Gives the gradient of `conv` by w, whose shape (K, C / groups, ...) is `filter_shape`."""
    algorithm, w_shape = read_algorithm(algorithm), read_shape("filter_shape", filter_shape)
    with Call("x", x) as call:
        a, b = call.read("x", x), call.read("dy", dy)
        require_float("x", a)
        require_like("dy", b, "x", a)
        problem, y_shape = read_geometry(
            Operation.BACKWARD_FILTER, ("x", a.shape), ("filter_shape", w_shape), stride, padding, dilation, groups
        )
        require_shape("dy", b, y_shape)
        order = call.result_layout(_order_of(a, b))
        result, out = call.empty(a.element, w_shape, order)
        if y_shape[0]:
            call.run(_with_tensors(problem, order, a, out, b), algorithm, a, b, out)
        else:
            call.clear(out)
        return call.finish(result)
