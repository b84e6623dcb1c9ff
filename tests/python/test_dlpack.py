"""Other kinds of array than NumPy's, on the CPU."""

import sys
import weakref

import convkit
import numpy as np
import pytest
from loops import BIAS, DY, FUSED, W, X, Y, channels_last
from numpy.testing import assert_array_equal
from producer import Producer


class Wrapped:
    """Shows nothing of an array but DLPack."""

    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


@pytest.mark.parametrize("offset", [0, 12, 3])
def test_legacy_capsules_with_byte_offsets(offset):
    x, w, bias, residual = (Producer(array, offset=offset) for array in (channels_last(X), W, BIAS, DY))
    assert_array_equal(convkit.conv(x, w, bias, residual=residual, activation="relu"), FUSED)
    assert x.streams == [None]


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="NumPy has versioned capsules from 2.1")
def test_versioned_capsules_read_only_and_reversed():
    x = X[::-1]
    x.flags.writeable = False
    assert_array_equal(convkit.conv(Wrapped(x), Wrapped(W)), Y[::-1])


def test_inputs_are_released():
    x = Producer(X)
    references = sys.getrefcount(x)
    convkit.conv(x, W)
    assert sys.getrefcount(x) == references


def test_the_array_api_makes_the_result():
    class Standard(Wrapped):
        def __array_namespace__(self):
            return Standard

        from_dlpack = classmethod(lambda cls, array: cls(array))

    y = convkit.conv(Standard(X), W)
    assert type(y) is Standard
    assert_array_equal(np.from_dlpack(y), Y)


def test_other_devices_are_named():
    elsewhere = Wrapped(W)
    elsewhere.__dlpack_device__ = lambda: (2, 1)
    with pytest.raises(ValueError, match="w is on cuda:1, but x is on cpu"):
        convkit.conv(X, elsewhere)
    elsewhere.__dlpack_device__ = lambda: (10, 0)
    with pytest.raises(ValueError, match="w is on DLPack device type 10"):
        convkit.conv(X, elsewhere)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_torch(dtype):
    torch = pytest.importorskip("torch")
    x, w, bias, residual = (torch.from_numpy(array).to(getattr(torch, dtype)) for array in (X, W, BIAS, DY))
    y = convkit.conv(x.contiguous(memory_format=torch.channels_last), w, bias, residual=residual, activation="relu")
    assert y.dtype == x.dtype and y.is_contiguous(memory_format=torch.channels_last)
    assert_array_equal(y.float(), FUSED)
    assert convkit.conv(x[:0], w).shape == (0, *Y.shape[1:])


def test_gradients_are_not_dropped_silently():
    torch = pytest.importorskip("torch")
    w = torch.tensor(W, requires_grad=True)
    with pytest.raises(ValueError, match="w requires a gradient"):
        convkit.conv(X, w)
    with torch.no_grad():
        assert_array_equal(convkit.conv(X, w), Y)


def test_an_array_lives_as_long_as_its_consumer():
    torch = pytest.importorskip("torch")
    result = convkit.conv(*(Wrapped(torch.from_numpy(array).bfloat16()) for array in (X, W)))
    assert isinstance(result, convkit.Array)
    result.__dlpack__()  # never consumed
    alive, y = weakref.ref(result), torch.from_dlpack(result)
    del result
    assert_array_equal(y.float(), Y)
    assert alive()
    del y
    assert not alive()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_jax_on_its_default_device(dtype):
    jax = pytest.importorskip("jax")
    x, w, bias, residual = (jax.numpy.asarray(array, dtype) for array in (X, W, BIAS, DY))
    fused, plain = convkit.conv(x, w, bias, residual=residual, activation="relu"), convkit.conv(x, w)
    assert isinstance(fused, jax.Array) and (fused.dtype, fused.device) == (x.dtype, x.device)
    assert_array_equal(fused.astype("float32"), FUSED)
    assert_array_equal(plain.astype("float32"), Y)
