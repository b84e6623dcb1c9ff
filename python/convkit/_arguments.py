"""Checks of the array functions' arguments, in the caller's words."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

from ._native import output_shape
from ._problem import Activation, Operation, Problem, Sizes, Type
from ._views import View

PerAxis = SupportsIndex | Sequence[SupportsIndex]
Padding = SupportsIndex | Sequence[PerAxis]

_LARGEST = 2**56
_ACTIVATIONS = {
    "relu": (Activation.RELU, (0.0, 0.0)),
    "relu6": (Activation.CLAMP, (0.0, 6.0)),
    "hswish": (Activation.HSWISH, (0.0, 0.0)),
    "silu": (Activation.SILU, (0.0, 0.0)),
    "gelu": (Activation.GELU, (0.0, 0.0)),
}


def _whole_number(name: str, value: Any, least: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} takes whole numbers, not {value!r}") from None
    if not least <= number <= _LARGEST:
        raise ValueError(f"{name} takes numbers from {least} to 2^56, not {number}")
    return number


def _entries(name: str, value: Any, count: int, meaning: str) -> tuple[Any, ...]:
    if isinstance(value, int | str) or not isinstance(value, Iterable):
        return (value,) * count
    entries = tuple(value)
    if len(entries) != count:
        raise ValueError(f"{name} is {value!r} and has to be one number or {meaning}")
    return entries


def _per_axis(name: str, value: object, rank: int) -> tuple[Any, ...]:
    return _entries(name, value, rank, f"have one entry for each of {rank} spatial axes")


def read_shape(name: str, value: Sequence[SupportsIndex]) -> Sizes:
    if not isinstance(value, Iterable):
        raise TypeError(f"{name} is {value!r} and has to be a sequence of whole numbers")
    return tuple(_whole_number(name, size, 0) for size in value)


def read_activation(name: str | None) -> tuple[Activation, tuple[float, float]]:
    if name is None:
        return Activation.IDENTITY, (0.0, 0.0)
    if not isinstance(name, str) or name.lower() not in _ACTIVATIONS:
        raise ValueError(f"activation is {name!r} and has to be None or one of {', '.join(_ACTIVATIONS)}")
    return _ACTIVATIONS[name.lower()]


def read_algorithm(name: str | None) -> str | None:
    if name is not None and not isinstance(name, str):
        raise TypeError(f"algorithm is {name!r} and has to be None or a name")
    return name


def read_geometry(
    operation: Operation,
    x: tuple[str, Sizes],
    w: tuple[str, Sizes],
    stride: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    groups: SupportsIndex,
) -> tuple[Problem, Sizes]:
    """The problem without its tensors, and y's shape, from the names and shapes of the input and the filter."""
    (x_name, x_shape), (w_name, w_shape) = x, w
    rank, groups = len(x_shape) - 2, _whole_number("groups", groups, 1)
    if not 1 <= rank <= 3:
        raise ValueError(f"{x_name} {x_shape} has to be (N, C, ...) with 1 to 3 spatial axes")
    if len(w_shape) != len(x_shape):
        raise ValueError(f"{w_name} {w_shape} has to have as many axes as {x_name} {x_shape}")
    if x_shape[1] != w_shape[1] * groups:
        raise ValueError(
            f"{x_name} {x_shape} has {x_shape[1]} channels, "
            f"but {w_name} {w_shape} with groups={groups} takes {w_shape[1] * groups}"
        )
    pairs = [_entries("padding", entry, 2, "a (begin, end) pair") for entry in _per_axis("padding", padding, rank)]
    problem = Problem(
        operation,
        n=max(x_shape[0], 1),  # an empty batch is checked as any other, and never run
        c=x_shape[1],
        k=w_shape[0],
        groups=groups,
        input=x_shape[2:],
        filter=w_shape[2:],
        stride=tuple(_whole_number("stride", entry, 1) for entry in _per_axis("stride", stride, rank)),
        dilation=tuple(_whole_number("dilation", entry, 1) for entry in _per_axis("dilation", dilation, rank)),
        pad_begin=tuple(_whole_number("padding", begin, 0) for begin, _ in pairs),
        pad_end=tuple(_whole_number("padding", end, 0) for _, end in pairs),
    )
    try:
        return problem, (x_shape[0], w_shape[0], *output_shape(problem))
    except ValueError as error:
        raise ValueError(f"{x_name} {x_shape} and {w_name} {w_shape}: {error}") from None


def require_shape(name: str, view: View, shape: Sizes) -> None:
    if view.shape != shape:
        raise ValueError(f"{name} has shape {view.shape} and has to have {shape}")


def require_like(name: str, view: View, first_name: str, first: View) -> None:
    """Integers go with any integers, and floats with their own type."""
    if view.element != first.element and not (view.element.is_integer and first.element.is_integer):
        raise TypeError(f"{name} has type {view.element.name}, but {first_name} has {first.element.name}")


def require_float(name: str, view: View) -> None:
    if view.element.is_integer:
        raise TypeError(f"{name} has type {view.element.name}, and the backward passes take floats only")


def require_bias_type(bias: View, y: View) -> None:
    """A bias has the result's type, or beside any result but f64 that of a float of 32 or 16 bits."""
    is_short_float = bias.element.type in (Type.F32, Type.F16, Type.BF16)
    if bias.element != y.element and (y.element.type == Type.F64 or not is_short_float):
        raise TypeError(f"bias has type {bias.element.name}, but the result has {y.element.name}")
