"""A DLPack source that belongs to no framework, on either device."""

import ctypes

import convkit
import numpy as np
from convkit._native import make_capsule, read_capsule
from convkit._plans import context
from convkit._problem import Layout
from convkit._views import ELEMENTS, Device

_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_STRIDES, _BYTE_OFFSET = 4, 5  # of a DLTensor, in words


class Producer:
    """Holds a copy of a dense NumPy array, `offset` bytes into its memory. It knows nothing of DLPack 1.0."""

    def __init__(self, array, is_gpu=False, offset=0):
        self.array, self.offset, self.streams = array, offset, []
        device = Device(is_gpu)
        self.memory = convkit.Array(device, ELEMENTS["uint8"], (offset + array.nbytes,), Layout.NCHW)
        self.address = read_capsule(self.memory.__dlpack__())[0]
        context(str(device)).copy(0, self.address + offset, array.ctypes.data, array.nbytes)
        context(str(device)).wait(0)

    def __dlpack_device__(self):
        return self.memory.__dlpack_device__()

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        array, dtype = self.array, ELEMENTS[self.array.dtype.name].dlpack
        strides = tuple(stride // array.itemsize for stride in array.strides)
        capsule = make_capsule(self, self.address, self.__dlpack_device__(), dtype, array.shape, strides)
        words = (ctypes.c_uint64 * 6).from_address(_pointer_in(capsule, b"dltensor"))
        words[_BYTE_OFFSET] = self.offset
        if array.flags.c_contiguous:
            words[_STRIDES] = 0
        return capsule


def download(result):
    """Of a dense f32 result on cuda:0."""
    address, _, shape, strides = read_capsule(result.__dlpack__())
    flat = np.empty(np.prod(shape), "float32")
    context("cuda:0").copy(0, flat.ctypes.data, address, flat.nbytes)
    context("cuda:0").wait(0)
    return np.lib.stride_tricks.as_strided(flat, shape, [4 * stride for stride in strides])
