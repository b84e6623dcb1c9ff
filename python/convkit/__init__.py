"""Convolution on NumPy arrays and DLPack tensors, on the CPU or an NVIDIA GPU."""

from ._frameworks import Array
from ._native import version as _version
from ._passes import conv, conv_backward_data, conv_backward_filter

__all__ = ["Array", "conv", "conv_backward_data", "conv_backward_filter"]
__version__ = _version()
