"""The three passes on NumPy arrays."""

import math
import re
import tracemalloc

import convkit
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loops import BIAS, DY, LAYER, Loops, W, X, Y, channels_last, is_channels_last, small_integers
from numpy.testing import assert_allclose, assert_array_equal


def misaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


STORAGES = st.sampled_from(
    [
        np.ascontiguousarray,
        np.asfortranarray,
        lambda array: channels_last(array) if array.ndim > 1 else array,
        lambda array: np.repeat(array, 2, -1)[..., ::2],
        lambda array: np.flip(np.flip(array).copy()),
        lambda array: np.broadcast_to(array[:1], array.shape),
        lambda array: array.astype(array.dtype.newbyteorder()),
        misaligned,
        read_only,
    ]
)


@st.composite
def layers(draw):
    rank, few = draw(st.integers(1, 3)), st.integers(1, 3)
    groups, n, c, k = draw(few), draw(st.integers(0, 2)), draw(few), draw(few)
    taps, stride, dilation = (draw(st.tuples(*[few] * rank)) for _ in range(3))
    padding = draw(st.tuples(*[st.tuples(st.integers(0, 2), st.integers(0, 2))] * rank))
    axes = zip(taps, dilation, padding, strict=True)
    pixels = [max((r - 1) * d + 1 - sum(pad), 1) + draw(st.integers(0, 4)) for r, d, pad in axes]
    options = dict(stride=stride, padding=padding, dilation=dilation, groups=groups)
    return Loops((n, c * groups, *pixels), (k * groups, c, *taps), **options), options


def stored(data, shape, dtype):
    return data.draw(STORAGES)(small_integers(shape, dtype))


def assert_result(result, expected, dtype):
    assert (type(result), result.dtype, result.shape) == (np.ndarray, dtype, expected.shape)
    assert_allclose(result, expected, rtol=0, atol=1e-3)  # Winograd and FFT round even small integers


@settings(max_examples=150)
@given(layers(), st.sampled_from(["float16", "float32", "float64"]), st.data())
def test_passes_match_loops(layer, dtype, data):
    loops, options = layer
    shapes = loops.x_shape, loops.w_shape, loops.y_shape, loops.y_shape[1:2]
    x, w, dy, bias = (stored(data, shape, dtype) for shape in shapes)
    y = loops.forward(x, w)
    assert_result(convkit.conv(x, w, **options), y, dtype)
    assert_result(convkit.conv(x, w, bias, residual=dy, **options), (y.T + bias[:, None]).T + dy, dtype)
    assert_result(convkit.conv_backward_data(dy, w, x.shape, **options), loops.backward_data(dy, w), dtype)
    assert_result(convkit.conv_backward_filter(x, dy, w.shape, **options), loops.backward_filter(x, dy), dtype)


@settings(max_examples=60)
@given(layers(), st.tuples(*[st.sampled_from(["int8", "uint8", "int32"])] * 2), st.data())
def test_integers_give_int32_sums(layer, dtypes, data):
    loops, options = layer
    x, w = stored(data, loops.x_shape, dtypes[0]) * 60, stored(data, loops.w_shape, dtypes[1])
    bias, residual = stored(data, loops.y_shape[1:2], "int32"), stored(data, loops.y_shape, "int32")
    expected = np.maximum((loops.forward(x, w).T + bias[:, None]).T + residual, 0)
    assert_result(convkit.conv(x, w, bias, residual=residual, activation="relu", **options), expected, "int32")


@pytest.mark.parametrize(
    "name, function",
    {
        "relu": lambda v: max(v, 0),
        "ReLU6": lambda v: min(max(v, 0), 6),
        "hswish": lambda v: v * min(max(v + 3, 0), 6) / 6,
        "silu": lambda v: v / (1 + math.exp(-v)),
        "gelu": lambda v: v * (1 + math.erf(v / math.sqrt(2))) / 2,
    }.items(),
)
def test_activation_follows_bias_and_residual(name, function):
    expected = np.vectorize(function, [float])(Y + BIAS[:, None, None] + DY)
    assert_result(convkit.conv(X, W, BIAS, residual=DY, activation=name), expected, "float32")


def test_half_precision_takes_a_single_precision_bias():
    assert_result(convkit.conv(X.astype("float16"), W.astype("float16"), BIAS), Y + BIAS[:, None, None], "float16")


def test_bfloat16_of_ml_dtypes():
    dtype = pytest.importorskip("ml_dtypes").bfloat16
    y = convkit.conv(X.astype(dtype)[::-1], W.astype(dtype))
    assert y.dtype == dtype
    assert_array_equal(y.astype(float), Y[::-1])


@pytest.mark.parametrize("store", [np.ascontiguousarray, channels_last])
def test_results_follow_the_first_arrays_order(store):
    x, dy = store(X), store(DY)
    for result in (
        convkit.conv(x, W),
        convkit.conv(x[:, :4, ::2], W[:, :4]),
        convkit.conv_backward_data(dy, W, X.shape),
        convkit.conv_backward_filter(x, DY, W.shape),
    ):
        assert is_channels_last(result) == (store is channels_last) != result.flags.c_contiguous


def test_strided_input_is_not_copied():
    x, w = np.ones((1, 8, 1000, 200), "float32")[:, ::2, :, 50:], np.ones((1, 4, 1, 1), "float32")
    tracemalloc.start()
    y = convkit.conv(x, w, stride=50, algorithm="direct")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (y == 4).all() and peak < x.nbytes / 10


def test_spellings_of_padding_agree():
    expected = Loops(X.shape, W.shape, padding=((1, 1), (1, 1))).forward(X, W)
    for padding in (1, np.int64(1), [1, 1], (1, (1, 1)), np.ones((2, 2), int)):
        assert_result(convkit.conv(X, W, padding=padding), expected, "float32")


@pytest.mark.parametrize("algorithm", ["gemm", "fft", "default", "tuned"])
def test_algorithms(algorithm):
    assert_result(convkit.conv(X, W, algorithm=algorithm), Y, "float32")


@pytest.mark.parametrize(
    "changes, error, words",
    [
        (dict(x=X.tolist()), TypeError, "x is of type list"),
        (dict(x=X[0, 0]), ValueError, "x (6, 5) has to be (N, C, ...)"),
        (dict(x=X[0, 0, 0]), ValueError, "x (5,) has to be (N, C, ...)"),
        (dict(x=X.astype("int64")), TypeError, "x has type int64"),
        (dict(x=X[..., :1]), ValueError, "filter extent (2) exceeds padded input (1)"),
        (dict(x=X[..., :0]), ValueError, "x (2, 8, 6, 0)"),
        (dict(w=W[0]), ValueError, "w (8, 2, 2) has to have as many axes"),
        (dict(w=W.astype("float64")), TypeError, "w has type float64, but x has float32"),
        (dict(groups=2), ValueError, "x (2, 8, 6, 5) has 8 channels, but w (16, 8, 2, 2) with groups=2 takes 16"),
        (dict(w=W[:3, :4], groups=2), ValueError, "k (3) is not divisible by groups (2)"),
        (dict(groups=0), ValueError, "groups takes numbers from 1"),
        (dict(stride=0), ValueError, "stride takes numbers from 1"),
        (dict(stride=1.5), TypeError, "stride takes whole numbers"),
        (dict(dilation=(1, 1, 1)), ValueError, "dilation is (1, 1, 1)"),
        (dict(padding=-1), ValueError, "padding takes numbers from 0"),
        (dict(padding=2**70), ValueError, "padding takes numbers from 0 to 2^56"),
        (dict(padding="same"), TypeError, "padding takes whole numbers, not 'same'"),
        (dict(padding=(0, (1, 2, 3))), ValueError, "(begin, end) pair"),
        (dict(bias=BIAS[1:]), ValueError, "bias has shape (15,) and has to have (16,)"),
        (dict(bias=BIAS.astype("float64")), TypeError, "bias has type float64"),
        (dict(residual=X), ValueError, "residual has shape"),
        (dict(residual=DY.astype("float16")), TypeError, "residual has type float16"),
        (dict(activation="tanh"), ValueError, "activation is 'tanh'"),
        (dict(algorithm="quick"), ValueError, "algorithm"),
        (dict(algorithm=1), TypeError, "algorithm is 1"),
        (dict(x=X.astype("int8"), w=W.astype("int8"), algorithm="fft"), NotImplementedError, "fft"),
    ],
)
def test_errors_name_the_argument(changes, error, words):
    with pytest.raises(error, match=re.escape(words)):
        convkit.conv(**dict(x=X, w=W) | changes)


def test_errors_of_the_backward_passes():
    with pytest.raises(ValueError, match=re.escape(f"dy has shape {LAYER.y_shape} and has to have (2, 16, 6, 4)")):
        convkit.conv_backward_data(DY, W, (2, 8, 7, 5))
    with pytest.raises(ValueError, match="input_shape"):
        convkit.conv_backward_data(DY, W, (6, 5))
    with pytest.raises(TypeError, match="filter_shape is 2"):
        convkit.conv_backward_filter(X, DY, 2)
    with pytest.raises(TypeError, match="x has type int8"):
        convkit.conv_backward_filter(X.astype("int8"), DY.astype("int8"), W.shape)
