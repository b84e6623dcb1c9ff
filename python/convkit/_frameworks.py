"""Each kind of array's allocator and stream. A framework is used only once the caller has imported it."""

import math
import sys
import weakref
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from ._native import make_capsule
from ._plans import context
from ._problem import Layout, Sizes, dense_strides
from ._views import DLPACK_CPU, DLPACK_CUDA, Device, Element


class Array:
    """A finished result for a DLPack source whose own kind of array cannot be made. Any `from_dlpack` takes it."""

    def __init__(self, device: Device, element: Element, shape: Sizes, layout: Layout) -> None:
        self.shape = shape
        self._device, self._element, self._strides = device, element, dense_strides(shape, layout)
        allocator = context(str(device))
        self._address = allocator.alloc(math.prod(shape) * element.bytes)
        weakref.finalize(self, allocator.free, self._address).atexit = False

    def __repr__(self) -> str:
        return f"<convkit.Array of {self._element.name}, shape {self.shape}, on {self._device}>"

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA if self._device.is_gpu else DLPACK_CPU, self._device.ordinal

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        device = self.__dlpack_device__()
        if copy or dl_device not in (None, device):
            raise BufferError("a convkit.Array is shared on its own device only: copy it after from_dlpack")
        return make_capsule(self, self._address, device, self._element.dlpack, self.shape, self._strides)


def _empty_in(module: Any, element: Element, shape: Sizes, layout: Layout) -> Any:
    """For NumPy and its lookalikes."""
    if layout == Layout.NCHW:
        return module.empty(shape, element.name)
    last = len(shape) - 1
    return module.empty((shape[0], *shape[2:], shape[1]), element.name).transpose(0, last, *range(1, last))


class Framework:
    """Serves any DLPack source."""

    orders_memory = False  # whether its allocator holds freed memory back until `stream()` has finished with it

    def __init__(self, device: Device, x: Any) -> None:
        self.device, self.x = device, x

    def on_device(self) -> AbstractContextManager[object]:
        return nullcontext()

    def stream(self) -> int:
        return 0

    def result_layout(self, wanted: Layout) -> Layout:
        return wanted

    def empty(self, element: Element, shape: Sizes, layout: Layout) -> Any:
        if self.device.is_gpu or element.name == "bfloat16":
            return Array(self.device, element, shape, layout)
        return _empty_in(np, element, shape, layout)

    def deliver(self, result: Any) -> Any:
        return result

    @staticmethod
    def exportable(name: str, array: Any) -> Any:
        return array


class ArrayApi(Framework):
    def deliver(self, result: Any) -> Any:
        return self.x.__array_namespace__().from_dlpack(result)


class NumPy(Framework):
    def empty(self, element: Element, shape: Sizes, layout: Layout) -> Any:
        return _empty_in(np, element, shape, layout)


class Torch(Framework):
    orders_memory = True

    def on_device(self) -> AbstractContextManager[object]:
        return sys.modules["torch"].cuda.device(self.device.ordinal) if self.device.is_gpu else nullcontext()

    def stream(self) -> int:
        return int(sys.modules["torch"].cuda.current_stream().cuda_stream)

    def empty(self, element: Element, shape: Sizes, layout: Layout) -> Any:
        torch, strides = sys.modules["torch"], dense_strides(shape, layout)
        return torch.empty_strided(shape, strides, dtype=getattr(torch, element.name), device=self.x.device)

    @staticmethod
    def exportable(name: str, array: Any) -> Any:
        if array.requires_grad and sys.modules["torch"].is_grad_enabled():
            raise ValueError(f"{name} requires a gradient: use convkit.torch for autograd, or pass {name}.detach()")
        return array.detach().resolve_neg()


class CuPy(Framework):
    orders_memory = True

    def on_device(self) -> AbstractContextManager[object]:
        device: AbstractContextManager[object] = sys.modules["cupy"].cuda.Device(self.device.ordinal)
        return device

    def stream(self) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream().ptr)

    def empty(self, element: Element, shape: Sizes, layout: Layout) -> Any:
        return _empty_in(sys.modules["cupy"], element, shape, layout)

    @staticmethod
    def exportable(name: str, array: Any) -> Any:
        return array.copy(order="K") if min(array.strides, default=0) < 0 else array


class Jax(Framework):
    """Its arrays are row-major and immutable, but a new one can be written before anything has read it."""

    def result_layout(self, wanted: Layout) -> Layout:
        return Layout.NCHW

    def empty(self, element: Element, shape: Sizes, layout: Layout) -> Any:
        return sys.modules["jax"].numpy.empty(shape, element.name, device=self.x.device)

    @staticmethod
    def exportable(name: str, array: Any) -> Any:
        return array.block_until_ready()


_KNOWN = (("numpy", "ndarray", NumPy), ("torch", "Tensor", Torch), ("cupy", "ndarray", CuPy), ("jax", "Array", Jax))


def framework_of(array: object) -> type[Framework]:
    for module, array_type, framework in _KNOWN:
        if isinstance(array, getattr(sys.modules.get(module), array_type, ())):
            return framework
    return ArrayApi if hasattr(array, "__array_namespace__") else Framework
