"""The problems and constants of convkit.h, and the names of tensors' layouts."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

Sizes = tuple[int, ...]

GPU_ALIGNMENT = 16  # in bytes, of every tensor unless the plan has Flag.UNALIGNED


class Operation(IntEnum):
    FORWARD = 0
    BACKWARD_DATA = 1
    BACKWARD_FILTER = 2
    IM2COL = 3


class Type(IntEnum):
    F32 = 1
    F16 = 2
    BF16 = 3
    F64 = 4
    TF32 = 5
    I8 = 6
    U8 = 7
    I32 = 8


class Layout(IntEnum):
    NHWC = 1
    NCHW = 2
    STRIDED = 3


class Feature(IntEnum):
    BIAS_GRADIENT = 1
    ACCUMULATE = 2
    BIAS = 16
    RESIDUAL = 32


class Activation(IntEnum):
    IDENTITY = 0
    RELU = 1
    CLAMP = 2
    HSWISH = 3
    SILU = 4
    GELU = 5


class Flag(IntEnum):
    MEASURE = 1
    NO_WORKSPACE = 4
    UNALIGNED = 8
    ALLOW_ATOMICS = 16
    NO_TRANSFORMS = 32
    IGNORE_STORED = 64


class Tensor(NamedTuple):
    """A cvk_tensor. Zeros are the header's defaults."""

    type: int = 0
    layout: int = 0
    strides: Sizes = ()


class Problem(NamedTuple):
    """A cvk_problem, whose rank is the length of `input` and of the five tuples after it."""

    operation: int
    n: int
    c: int
    k: int
    groups: int
    input: Sizes
    filter: Sizes
    stride: Sizes
    dilation: Sizes
    pad_begin: Sizes
    pad_end: Sizes
    x: Tensor = Tensor()
    w: Tensor = Tensor()
    y: Tensor = Tensor()
    features: int = 0
    bias_type: int = 0
    activation: int = Activation.IDENTITY
    clamp: tuple[float, float] = (0.0, 0.0)


def dense_strides(shape: Sequence[int], layout: int) -> Sizes:
    """In elements, for a logical shape (N, C, ...) in NHWC or NCHW."""
    axes = range(len(shape))
    strides, step = [0] * len(shape), 1
    for axis in reversed((0, *axes[2:], 1) if layout == Layout.NHWC else axes):
        strides[axis] = step
        step *= max(shape[axis], 1)
    return tuple(strides)


def is_dense(shape: Sequence[int], strides: Sequence[int], layout: int) -> bool:
    """An axis of size 1 may have any stride."""
    dense = dense_strides(shape, layout)
    return all(size == 1 or given == wanted for size, given, wanted in zip(shape, strides, dense, strict=True))


def describe_tensor(element_type: int, shape: Sequence[int], strides: Sequence[int], prefer: int) -> Tensor:
    """Names the layout if the strides, in elements, are dense in one: stored plans are found by that name.

    `prefer` decides where both layouts fit.
    """
    for layout in (Layout.NCHW, Layout.NHWC) if prefer == Layout.NCHW else (Layout.NHWC, Layout.NCHW):
        if is_dense(shape, strides, layout):
            return Tensor(element_type, layout)
    return Tensor(element_type, Layout.STRIDED, tuple(strides))


def memory_order(*tensors: tuple[Sequence[int], Sequence[int]]) -> Layout:
    """The layout nearest to the first (shape, strides) that tells NHWC from NCHW; NCHW if none does."""
    for shape, strides in tensors:
        pixel_strides = [
            abs(stride) for size, stride in zip(shape[2:], strides[2:], strict=True) if size > 1 and stride
        ]
        if shape[1] > 1 and strides[1] and pixel_strides:
            return Layout.NHWC if abs(strides[1]) < min(pixel_strides) else Layout.NCHW
    return Layout.NCHW
