"""The array functions on a GPU. Those on a Producer also run on the host twin."""

import convkit
import numpy as np
import pytest
from convkit._plans import context
from loops import BIAS, DY, FUSED, LAYER, W, X, Y, channels_last, is_channels_last
from numpy.testing import assert_allclose, assert_array_equal
from producer import Producer, download


@pytest.fixture(autouse=True, scope="module")
def gpu():
    try:
        context("cuda:0")
    except RuntimeError as error:
        pytest.skip(f"needs a GPU: {error}")


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs PyTorch with a GPU")
    return torch


@pytest.mark.parametrize("offset", [0, 4])
def test_any_producer(offset):
    x, w, bias, dy = (Producer(array, True, offset) for array in (channels_last(X), W, BIAS, DY))
    y = download(convkit.conv(x, w, bias, residual=dy, activation="relu"))
    assert is_channels_last(y) and x.streams == [1]
    assert_allclose(y, FUSED, atol=1e-3)
    assert_allclose(download(convkit.conv_backward_data(dy, w, X.shape)), LAYER.backward_data(DY, W), atol=1e-3)
    assert_allclose(download(convkit.conv_backward_filter(x, dy, W.shape)), LAYER.backward_filter(X, DY), atol=1e-3)


def test_a_producers_empty_batch_has_a_zero_gradient():
    dw = convkit.conv_backward_filter(Producer(X[:0], True), Producer(DY[:0], True), W.shape)
    assert_array_equal(download(dw), np.zeros_like(W))


def test_a_producers_misaligned_elements_are_refused():
    with pytest.raises(ValueError, match="w has a negative stride or misaligned elements"):
        convkit.conv(Producer(X, True), Producer(W, True, 2))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_torch(torch, dtype):
    x, w, bias, dy = (torch.from_numpy(array).to("cuda", getattr(torch, dtype)) for array in (X, W, BIAS, DY))
    x, bias = x.contiguous(memory_format=torch.channels_last), bias.repeat_interleave(2)[1::2]
    y = convkit.conv(x, w, bias, residual=dy, activation="relu")
    assert (y.dtype, y.device) == (x.dtype, x.device) and y.is_contiguous(memory_format=torch.channels_last)
    assert_array_equal(y.float().cpu(), FUSED)
    assert_array_equal(convkit.conv_backward_data(dy, w, X.shape).float().cpu(), LAYER.backward_data(DY, W))
    assert_array_equal(convkit.conv_backward_filter(x, dy, W.shape).float().cpu(), LAYER.backward_filter(X, DY))


def test_torch_orders_on_its_stream_without_waiting_or_leaking(torch):
    source, w = (torch.from_numpy(array).cuda() for array in (X, W))
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    before = torch.cuda.memory_allocated()
    with torch.cuda.stream(stream):
        convkit.conv(source * 0, w, algorithm="gemm")  # compiles, and fills the allocator's cache
        torch.cuda._sleep(10**9)
        y = convkit.conv(source * 2, w, algorithm="gemm")
        assert not stream.query()
        assert_array_equal(y.cpu(), 2 * Y)
    del y
    assert torch.cuda.memory_allocated() == before


def test_torch_captures_a_call(torch):
    x, w = (torch.from_numpy(array).cuda().half() for array in (X, W))
    convkit.conv(x, w)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = convkit.conv(x, w)
    x *= 2
    graph.replay()
    assert_array_equal(y.cpu(), 2 * Y)


def test_cupy():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        x, w, bias, dy = (cupy.asarray(array, "float16") for array in (X, W, BIAS, DY))
        y = convkit.conv(x[::-1], w, bias, residual=dy[::-1], activation="relu")
        assert isinstance(y, cupy.ndarray)
        assert_array_equal(y.get(), FUSED[::-1])
        assert_array_equal(convkit.conv(x.astype("int8"), w.astype("int8")).get(), Y)


def test_cupy_waits_for_a_filter_that_torch_is_still_writing(torch):
    cupy = pytest.importorskip("cupy")
    x, w = cupy.asarray(X, "float16"), torch.from_numpy(W).cuda().half()
    convkit.conv(x, w * 0)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        torch.cuda._sleep(10**8)
        assert_array_equal(convkit.conv(x, w * 2).get(), 2 * Y)
