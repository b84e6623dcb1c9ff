"""Sends the convolutions of code that calls PyTorch's functions to convkit."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from . import _functional
from ._arguments import Axes
from ._eager import convolve
from ._operators import CONVOLUTION


def _convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Axes,
    padding: Axes,
    dilation: Axes,
    transposed: bool,
    output_padding: Axes,
    groups: int,
) -> Tensor:
    """torch.convolution."""
    extra = output_padding if transposed else 0
    return convolve(input, weight, bias, weight.dim() - 2, transposed, stride, padding, extra, dilation, groups)


_aten = torch.ops.aten
_REPLACEMENTS: dict[Any, Callable[..., Tensor]] = {
    function: replacement
    for replacement, *functions in (
        (_functional.conv1d, torch.conv1d, _aten.conv1d.default, _aten.conv1d.padding),
        (_functional.conv2d, torch.conv2d, _aten.conv2d.default, _aten.conv2d.padding),
        (_functional.conv3d, torch.conv3d, _aten.conv3d.default, _aten.conv3d.padding),
        (_functional.conv_transpose1d, torch.conv_transpose1d, _aten.conv_transpose1d.default),
        (_functional.conv_transpose2d, torch.conv_transpose2d, _aten.conv_transpose2d.input),
        (_functional.conv_transpose3d, torch.conv_transpose3d, _aten.conv_transpose3d.input),
        (_convolution, torch.convolution, _aten.convolution.default),
        (CONVOLUTION, CONVOLUTION),
    )
    for function in functions
}


class Redirection(TorchFunctionMode):
    has_convolved = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _REPLACEMENTS:
            func, self.has_convolved = _REPLACEMENTS[func], True
        return func(*args, **(kwargs or {}))
