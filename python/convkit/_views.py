"""Where an array's elements lie, read from NumPy or through DLPack."""

from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol

import numpy as np

from ._native import read_capsule
from ._problem import Layout, Sizes, Tensor, Type, dense_strides, describe_tensor

DLPACK_CPU, DLPACK_CUDA = 1, 2
_DLPACK_PINNED, _DLPACK_MANAGED = 3, 13


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...
    def __dlpack_device__(self) -> tuple[Any, int]: ...


class Element(NamedTuple):
    name: str  # in NumPy, PyTorch, CuPy and JAX alike
    type: Type
    dlpack: tuple[int, int, int]  # code, bits, lanes

    @property
    def bytes(self) -> int:
        return self.dlpack[1] // 8

    @property
    def is_integer(self) -> bool:
        return self.type in (Type.I8, Type.U8, Type.I32)


ELEMENTS = {
    element.name: element
    for element in (
        Element("float64", Type.F64, (2, 64, 1)),
        Element("float32", Type.F32, (2, 32, 1)),
        Element("float16", Type.F16, (2, 16, 1)),
        Element("bfloat16", Type.BF16, (4, 16, 1)),
        Element("int8", Type.I8, (0, 8, 1)),
        Element("uint8", Type.U8, (1, 8, 1)),
        Element("int32", Type.I32, (0, 32, 1)),
    )
}
_BY_DLPACK = {element.dlpack: element for element in ELEMENTS.values()}


class Device(NamedTuple):
    is_gpu: bool = False
    ordinal: int = 0

    def __str__(self) -> str:
        return f"cuda:{self.ordinal}" if self.is_gpu else "cpu"


class View(NamedTuple):
    owner: object  # keeps the memory
    address: int
    element: Element
    shape: Sizes
    strides: Sizes  # in elements

    def tensor(self, prefer: Layout) -> Tensor:
        return describe_tensor(self.element.type, self.shape, self.strides, prefer)


def device_of(name: str, array: SupportsDLPack) -> Device:
    if not hasattr(array, "__dlpack_device__"):
        raise TypeError(f"{name} is of type {type(array).__name__} and has to be a NumPy array or a DLPack tensor")
    try:
        device_type, ordinal = array.__dlpack_device__()
    except (BufferError, ValueError) as error:
        raise ValueError(f"{name}: {error}") from error
    if device_type in (DLPACK_CPU, _DLPACK_PINNED):
        return Device()
    if device_type in (DLPACK_CUDA, _DLPACK_MANAGED):
        return Device(True, ordinal)
    raise ValueError(f"{name} is on DLPack device type {int(device_type)}, which is neither the CPU nor CUDA")


def view_of(name: str, array: Any, stream: int | None) -> View:
    """`stream` is as in DLPack, and None on the CPU. There, memory that the library cannot address is copied."""
    if isinstance(array, np.ndarray):  # NumPy's DLPack refuses bfloat16 and the other byte order
        return _view_of_numpy(name, array)
    view = _view_of_dlpack(name, array, stream)
    if _is_addressable(view):
        return view
    if stream is not None:
        raise ValueError(f"{name} has a negative stride or misaligned elements: on a GPU, pass a copy of it")
    return _view_of_numpy(name, _as_numpy(view))._replace(element=view.element)


def _is_addressable(view: View) -> bool:
    return view.address % view.element.bytes == 0 and min(view.strides, default=0) >= 0


def _unsupported_type(name: str, dtype: object) -> TypeError:
    return TypeError(f"{name} has type {dtype}, which is none of {', '.join(ELEMENTS)}")


def _view_of_numpy(name: str, array: np.ndarray[Any, Any]) -> View:
    element = ELEMENTS.get(array.dtype.name)
    if element is None:
        raise _unsupported_type(name, array.dtype)
    if not (array.dtype.isnative and array.flags.aligned) or min(array.strides, default=0) < 0:
        array = array.astype(array.dtype.newbyteorder("="), order="K")
    strides = tuple(stride // element.bytes for stride in array.strides)
    return View(array, array.ctypes.data, element, array.shape, strides)


def _view_of_dlpack(name: str, array: Any, stream: int | None) -> View:
    try:
        try:
            capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # a producer from before DLPack 1.0
            capsule = array.__dlpack__(stream=stream)
        address, dtype, shape, strides = read_capsule(capsule)
    except BufferError as error:
        raise BufferError(f"{name}: {error}") from error
    if dtype not in _BY_DLPACK:
        raise _unsupported_type(name, getattr(array, "dtype", f"(code, bits, lanes) = {dtype}"))
    return View(capsule, address, _BY_DLPACK[dtype], shape, strides or dense_strides(shape, Layout.NCHW))


def _as_numpy(view: View) -> np.ndarray[Any, Any]:
    """The same memory, as a NumPy type of the same width: good for copying only."""
    size = view.element.bytes
    interface = {
        "version": 3,
        "data": (view.address, True),
        "typestr": "|u1" if size == 1 else f"=f{size}",
        "shape": view.shape,
        "strides": tuple(stride * size for stride in view.strides),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=view.owner))
