"""What a call means: its checks, and the pass, shape and memory format of its result. Sizes may be symbolic."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import torch

from .._problem import Operation, Sizes, Type

Axes = int | Sequence[int]

TYPES = {torch.float32: Type.F32, torch.float16: Type.F16, torch.bfloat16: Type.BF16, torch.float64: Type.F64}

_Tensor = TypeVar("_Tensor")


class Operand(NamedTuple):
    """A tensor without its data."""

    shape: Sizes
    strides: Sizes
    dtype: torch.dtype
    device: torch.device

    @staticmethod
    def of(tensor: torch.Tensor) -> "Operand":
        return Operand(tensor.shape, tensor.stride(), tensor.dtype, tensor.device)

    def is_channels_last(self) -> bool:
        """PyTorch's rule, which also goes by the strides of axes of size 1. It has no such format in 1D."""
        rank = len(self.shape) - 2
        if rank == 1 or self.strides[1] == 0:
            return False
        covered = 0
        for axis in (1, *range(rank + 1, 1, -1)):
            if self.strides[axis] < covered:
                return False
            covered = self.strides[axis] * self.shape[axis]
        return bool(self.strides[0] >= covered and covered != self.strides[1])


class Arguments(NamedTuple):
    """Those of a call, with a number for each axis. `padding` is None for "same"."""

    transposed: bool
    stride: Sequence[int]
    padding: Sequence[int] | None
    output_padding: Sequence[int]
    dilation: Sequence[int]
    groups: int


class Geometry(NamedTuple):
    """What the three passes of one convolution share."""

    stride: Sizes
    dilation: Sizes
    pad_begin: Sizes
    pad_end: Sizes
    groups: int


class Task(NamedTuple):
    """A pass, and the shape and memory format of its result."""

    operation: int
    shape: Sizes
    channels_last: bool
    geometry: Geometry


def memory_format(dimensions: int, channels_last: bool) -> torch.memory_format:
    if not channels_last:
        return torch.contiguous_format
    return torch.channels_last if dimensions == 4 else torch.channels_last_3d


def _per_axis(name: str, value: Axes, rank: int) -> Sizes:
    values = tuple(value) if isinstance(value, Sequence) else (value,)
    if len(values) not in (1, rank):
        raise RuntimeError(f"{name} must be one integer or {rank}, one for each axis, but is {value}")
    return values * rank if len(values) == 1 else values


def normalise(
    rank: int, transposed: bool, stride: Axes, padding: Axes | str, output_padding: Axes, dilation: Axes, groups: int
) -> Arguments:
    pads: Sizes | None
    if not isinstance(padding, str):
        pads = _per_axis("padding", padding, rank)
    elif transposed:
        raise TypeError(f"padding of a transposed convolution must be integers, but is '{padding}'")
    elif padding in ("same", "valid"):
        pads = None if padding == "same" else (0,) * rank
    else:
        raise RuntimeError(f"padding must be 'same', 'valid' or integers, but is '{padding}'")
    extra = _per_axis("output_padding", output_padding, rank)
    return Arguments(
        transposed, _per_axis("stride", stride, rank), pads, extra, _per_axis("dilation", dilation, rank), groups
    )


def check_operands(x: Operand, w: Operand, bias: Operand | None, allows_f32_bias: bool) -> None:
    """Of their types and devices."""
    if x.dtype not in TYPES:
        raise NotImplementedError(f"convkit.torch takes float16, bfloat16, float32 and float64, not {x.dtype}")
    if x.device.type not in ("cpu", "cuda", "meta"):
        raise NotImplementedError(f"convkit runs on cpu and cuda, not on {x.device}")
    if bias and allows_f32_bias and bias.dtype == torch.float32 and x.dtype != torch.float64:
        bias = bias._replace(dtype=x.dtype)
    for name, other in (("weight", w), ("bias", bias)):
        if other and other.device != x.device:
            raise RuntimeError(f"input is on {x.device} but {name} is on {other.device}: they must be on one device")
        if other and other.dtype != x.dtype:
            raise RuntimeError(f"input type ({x.dtype}) and {name} type ({other.dtype}) should be the same")


def _check_arguments(arguments: Arguments) -> None:
    transposed, stride, padding, output_padding, dilation, groups = arguments
    for name, values, least in (
        ("stride", stride, 1),
        ("dilation", dilation, 1),
        ("groups", (groups,), 1),
        ("padding", padding or (), 0),
        ("output_padding", output_padding, 0),
    ):
        for value in values:
            if not hasattr(value, "__index__"):
                raise TypeError(f"{name} must be integers, but has {value!r}")
            if value < least:
                raise RuntimeError(f"{name} must be at least {least}, but has {value}")
    if padding is None and any(step != 1 for step in stride):
        raise RuntimeError("padding='same' is not supported for strided convolutions")
    if transposed and any(extra >= max(steps) for extra, *steps in zip(output_padding, stride, dilation, strict=True)):
        raise RuntimeError(
            f"output_padding {list(output_padding)} must be smaller than either stride {list(stride)} "
            f"or dilation {list(dilation)}"
        )


def _output_channels(x: Sizes, w: Sizes, bias: Operand | None, arguments: Arguments) -> int:
    rank, groups = len(arguments.stride), arguments.groups
    if len(x) != rank + 2:
        raise RuntimeError(f"expected {rank + 1}D (unbatched) or {rank + 2}D (batched) input, but got size {list(x)}")
    if len(w) != rank + 2:
        raise RuntimeError(f"expected {rank + 2}D weight, but got size {list(w)}")
    if w[0] < groups or w[0] % groups != 0 or any(taps == 0 for taps in w[2:]):
        raise RuntimeError(
            f"with groups={groups}, weight needs a positive multiple of {groups} in dimension 0 "
            f"and a kernel that is not empty, but has size {list(w)}"
        )
    channels_in, channels_out = (w[0], w[1] * groups) if arguments.transposed else (w[1] * groups, w[0])
    if x[1] != channels_in:
        raise RuntimeError(
            f"with groups={groups} and weight of size {list(w)}, expected input {list(x)} "
            f"to have {channels_in} channels, but got {x[1]} channels"
        )
    if bias and (len(bias.shape) != 1 or bias.shape[0] != channels_out):
        raise RuntimeError(f"expected bias of size [{channels_out}], but got size {list(bias.shape)}")
    return channels_out


def output_pixels(pixels: Sizes, taps: Sizes, geometry: Geometry) -> list[int]:
    """Of the forward pass."""
    return [
        (size + begin + end - (count - 1) * dilation - 1) // stride + 1
        for size, count, stride, dilation, begin, end in zip(pixels, taps, *geometry[:4], strict=True)
    ]


def describe(x: Operand, w: Operand, bias: Operand | None, arguments: Arguments, is_autocast: bool) -> Task:
    """Checks a call on a batch, and gives the pass that computes it."""
    check_operands(x, w, bias, is_autocast)
    _check_arguments(arguments)
    channels = _output_channels(x.shape, w.shape, bias, arguments)
    transposed, stride, padding, output_padding, dilation, groups = arguments
    reaches = [(taps - 1) * step for taps, step in zip(w.shape[2:], dilation, strict=True)]
    begin = padding or [reach // 2 for reach in reaches]
    end = padding or [reach - reach // 2 for reach in reaches]
    geometry = Geometry(tuple(stride), tuple(dilation), tuple(begin), tuple(end), groups)
    if transposed:
        axes = zip(x.shape[2:], stride, begin, reaches, output_padding, strict=True)
        pixels = [(size - 1) * step - 2 * pad + reach + extra + 1 for size, step, pad, reach, extra in axes]
    else:
        pixels = output_pixels(x.shape[2:], w.shape[2:], geometry)
    if any(size < 1 for size in pixels):
        raise RuntimeError(
            f"input of size {list(x.shape)} is too small for a kernel of size {list(w.shape[2:])} with "
            f"padding {list(begin)} and dilation {list(dilation)}: the output size would be {pixels}"
        )
    if any(size == 0 for size in x.shape[2:]) and x.shape[0] != 0 and x.shape[1] != 0:
        raise RuntimeError(f"only the batch or the channels may be empty, but input has size {list(x.shape)}")
    operation = Operation.BACKWARD_DATA if transposed else Operation.FORWARD
    return Task(operation, (x.shape[0], channels, *pixels), x.is_channels_last() or w.is_channels_last(), geometry)


def missing_pixels(arguments: Arguments) -> list[int]:
    """The zeros that a transposed convolution's input needs after each axis, for output padding of a stride or more."""
    return [extra // step for extra, step in zip(arguments.output_padding, arguments.stride, strict=True)]


def roles(operation: int, a: _Tensor, b: _Tensor, out: _Tensor) -> tuple[_Tensor, _Tensor, _Tensor]:
    """A pass's operands and result in the order x, w, y."""
    return {
        Operation.FORWARD: (a, b, out),
        Operation.BACKWARD_DATA: (out, b, a),
        Operation.BACKWARD_FILTER: (a, out, b),
    }[Operation(operation)]


def derivatives(
    operation: int, a: _Tensor, b: _Tensor, gradient: _Tensor
) -> tuple[tuple[int, _Tensor, _Tensor], tuple[int, _Tensor, _Tensor]]:
    """The passes, with their operands, that give the gradients of `a` and `b`: each pass's are the other two."""
    x, w, y = roles(operation, a, b, gradient)
    to_x, to_w, to_y = (Operation.BACKWARD_DATA, y, w), (Operation.BACKWARD_FILTER, x, y), (Operation.FORWARD, x, w)
    if operation == Operation.BACKWARD_FILTER:
        return to_x, to_y
    return to_x if operation == Operation.FORWARD else to_y, to_w
