"""Convolution on NumPy arrays and DLPack tensors, on the CPU or an NVIDIA GPU."""

from ._native import version as _version

__version__ = _version()
