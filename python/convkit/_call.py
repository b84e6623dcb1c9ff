"""One call's device, stream and memory."""

import math
from contextlib import ExitStack
from typing import Any

from ._frameworks import framework_of
from ._plans import context, plan
from ._problem import GPU_ALIGNMENT, Flag, Layout, Operation, Problem, Sizes, Tensor, is_dense
from ._views import ELEMENTS, Element, SupportsDLPack, View, device_of, view_of

_DLPACK_NO_ORDERING, _DLPACK_DEFAULT_STREAM = -1, 1
_WORKSPACE_ALIGNMENT = 64  # a cache line


class Call(ExitStack):
    """Works on the device and stream of the first array, with memory from its framework."""

    def __init__(self, name: str, first: SupportsDLPack) -> None:
        super().__init__()
        self._first_name, self._device = name, device_of(name, first)
        self._framework = framework_of(first)(self._device, first)
        self._views: list[View] = []  # keeps every buffer until the call ends
        self._must_wait = False

    def __enter__(self) -> "Call":
        self.enter_context(self._framework.on_device())
        self._stream = self._framework.stream() if self._device.is_gpu else 0
        return self

    def read(self, name: str, array: SupportsDLPack) -> View:
        device, framework = device_of(name, array), framework_of(array)
        if device != self._device:
            raise ValueError(f"{name} is on {device}, but {self._first_name} is on {self._device}")
        stream = None
        if device.is_gpu and framework.orders_memory and type(self._framework) is framework:
            stream = _DLPACK_NO_ORDERING
        elif device.is_gpu:
            stream = self._stream or _DLPACK_DEFAULT_STREAM
            self._must_wait = True  # its owner could reuse the memory while the kernels still run
        self._views.append(view_of(name, framework.exportable(name, array), stream))
        return self._views[-1]

    def result_layout(self, wanted: Layout) -> Layout:
        return self._framework.result_layout(wanted)

    def empty(self, element: Element, shape: Sizes, layout: Layout) -> tuple[Any, View]:
        array = self._framework.empty(element, shape, layout)
        return array, self.read("the result", array)

    def clear(self, view: View) -> None:
        context(str(self._device)).clear(self._stream, view.address, math.prod(view.shape) * view.element.bytes)

    def dense(self, view: View, layout: Layout) -> View:
        """The view if it is dense in the layout, else a copy that is: im2col with windows of one pixel."""
        if is_dense(view.shape, view.strides, layout):
            return view
        _, copy = self.empty(view.element, view.shape, layout)
        n, c, *pixels = view.shape
        ones, zeros = (1,) * len(pixels), (0,) * len(pixels)
        problem = Problem(Operation.IM2COL, n, c, c, 1, tuple(pixels), ones, ones, ones, zeros, zeros)
        self.run(problem._replace(x=view.tensor(layout), y=Tensor(layout=layout)), None, view, None, copy)
        return copy

    def run(
        self,
        problem: Problem,
        algorithm: str | None,
        a: View,
        b: View | None,
        out: View,
        bias: View | None = None,
        residual: View | None = None,
    ) -> None:
        addresses = [view.address if view else 0 for view in (a, b, out, bias, residual)]
        is_unaligned = self._device.is_gpu and any(address % GPU_ALIGNMENT for address in addresses)
        chosen = plan(str(self._device), problem, Flag.UNALIGNED if is_unaligned else 0, algorithm)
        addresses.insert(3, self._workspace(chosen.workspace_bytes))
        chosen.run(self._stream, *addresses)

    def _workspace(self, size: int) -> int:
        if not size:
            return 0
        _, memory = self.empty(ELEMENTS["uint8"], (size + _WORKSPACE_ALIGNMENT,), Layout.NCHW)
        return memory.address + -memory.address % _WORKSPACE_ALIGNMENT

    def finish(self, result: Any) -> Any:
        if self._must_wait:
            context(str(self._device)).wait(self._stream)
        return self._framework.deliver(result)
