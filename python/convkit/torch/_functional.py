"""The convolutions of torch.nn.functional, with its signatures."""

from torch import Tensor

from ._arguments import Axes
from ._eager import convolve


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Axes = 1,
    padding: Axes | str = 0,
    dilation: Axes = 1,
    groups: int = 1,
) -> Tensor:
    """torch.nn.functional.conv1d on convkit."""
    return convolve(input, weight, bias, 1, False, stride, padding, 0, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Axes = 1,
    padding: Axes | str = 0,
    dilation: Axes = 1,
    groups: int = 1,
) -> Tensor:
    """torch.nn.functional.conv2d on convkit."""
    return convolve(input, weight, bias, 2, False, stride, padding, 0, dilation, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Axes = 1,
    padding: Axes | str = 0,
    dilation: Axes = 1,
    groups: int = 1,
) -> Tensor:
    """torch.nn.functional.conv3d on convkit."""
    return convolve(input, weight, bias, 3, False, stride, padding, 0, dilation, groups)


def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Axes = 1,
    padding: Axes = 0,
    output_padding: Axes = 0,
    groups: int = 1,
    dilation: Axes = 1,
) -> Tensor:
    """torch.nn.functional.conv_transpose1d on convkit."""
    return convolve(input, weight, bias, 1, True, stride, padding, output_padding, dilation, groups)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Axes = 1,
    padding: Axes = 0,
    output_padding: Axes = 0,
    groups: int = 1,
    dilation: Axes = 1,
) -> Tensor:
    """torch.nn.functional.conv_transpose2d on convkit."""
    return convolve(input, weight, bias, 2, True, stride, padding, output_padding, dilation, groups)


def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Axes = 1,
    padding: Axes = 0,
    output_padding: Axes = 0,
    groups: int = 1,
    dilation: Axes = 1,
) -> Tensor:
    """torch.nn.functional.conv_transpose3d on convkit."""
    return convolve(input, weight, bias, 3, True, stride, padding, output_padding, dilation, groups)
