"""The convolutions of torch.nn. They add no state, so `convert` only has to change a module's class."""

from typing import Any

from torch import Tensor, nn
from torch.nn.modules.conv import _ConvNd, _ConvTransposeNd

from ._eager import convolve


class _Convolution(_ConvNd):
    _rank: int

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding, rank = self.padding, self._rank
        if self.padding_mode != "zeros":
            input = nn.functional.pad(input, self._reversed_padding_repeated_twice, mode=self.padding_mode)
            padding = (0,)
        return convolve(input, weight, bias, rank, False, self.stride, padding, 0, self.dilation, self.groups)


class _Transposed(_ConvTransposeNd):
    _rank: int

    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        stride, padding, dilation, rank = self.stride, self.padding, self.dilation, self._rank
        extra = self.output_padding
        if output_size is not None:
            sizes: Any = (stride, padding, self.kernel_size, rank, dilation)
            extra = tuple(self._output_padding(input, output_size, *sizes))
        return convolve(input, self.weight, self.bias, rank, True, stride, padding, extra, dilation, self.groups)


class Conv1d(_Convolution, nn.Conv1d):
    """torch.nn.Conv1d on convkit."""

    __module__ = "convkit.torch"
    _rank = 1


class Conv2d(_Convolution, nn.Conv2d):
    """torch.nn.Conv2d on convkit."""

    __module__ = "convkit.torch"
    _rank = 2


class Conv3d(_Convolution, nn.Conv3d):
    """torch.nn.Conv3d on convkit."""

    __module__ = "convkit.torch"
    _rank = 3


class ConvTranspose1d(_Transposed, nn.ConvTranspose1d):
    """torch.nn.ConvTranspose1d on convkit."""

    __module__ = "convkit.torch"
    _rank = 1


class ConvTranspose2d(_Transposed, nn.ConvTranspose2d):
    """torch.nn.ConvTranspose2d on convkit."""

    __module__ = "convkit.torch"
    _rank = 2


class ConvTranspose3d(_Transposed, nn.ConvTranspose3d):
    """torch.nn.ConvTranspose3d on convkit."""

    __module__ = "convkit.torch"
    _rank = 3
