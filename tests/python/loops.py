"""The three passes as plain loops over taps and groups in f64, and data on which any order of sums is exact."""

import itertools
import zlib

import numpy as np


def small_integers(shape, dtype="float32"):
    random = np.random.default_rng(zlib.crc32(repr(shape).encode()))
    return random.integers(0 if dtype == "uint8" else -2, 3, shape).astype(dtype)


def channels_last(array):
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(array, 1, -1)), -1, 1)


def is_channels_last(array):
    return np.moveaxis(array, 1, -1).flags.c_contiguous


class Loops:
    def __init__(self, x_shape, w_shape, stride=None, padding=None, dilation=None, groups=1):
        rank = len(x_shape) - 2
        self.x_shape, self.w_shape, self.groups = x_shape, w_shape, groups
        self.stride, self.dilation = stride or (1,) * rank, dilation or (1,) * rank
        self.pads = ((0, 0), (0, 0), *(padding or ((0, 0),) * rank))
        self.padded = tuple(size + sum(pad) for size, pad in zip(x_shape, self.pads, strict=True))
        axes = zip(self.padded[2:], w_shape[2:], self.stride, self.dilation, strict=True)
        self.y_shape = (x_shape[0], w_shape[0], *((size - (r - 1) * d - 1) // s + 1 for size, r, s, d in axes))

    def _windows(self):
        """Indices into the padded x, w and y."""
        c, k = self.w_shape[1], self.w_shape[0] // self.groups
        for group, *tap in itertools.product(range(self.groups), *map(range, self.w_shape[2:])):
            axes = zip(tap, self.dilation, self.stride, self.y_shape[2:], strict=True)
            pixels = [slice(r * d, r * d + (size - 1) * s + 1, s) for r, d, s, size in axes]
            ins, outs, every = slice(group * c, group * c + c), slice(group * k, group * k + k), slice(None)
            yield (every, ins, *pixels), (outs, every, *tap), (every, outs)

    def forward(self, x, w):
        x, y = np.pad(x.astype(float), self.pads), np.zeros(self.y_shape)
        for at_x, at_w, at_y in self._windows():
            y[at_y] += np.einsum("nc...,kc->nk...", x[at_x], w[at_w].astype(float))
        return y

    def backward_data(self, dy, w):
        dx = np.zeros(self.padded)
        for at_x, at_w, at_y in self._windows():
            dx[at_x] += np.einsum("nk...,kc->nc...", dy[at_y].astype(float), w[at_w].astype(float))
        return dx[tuple(slice(begin, begin + size) for size, (begin, _) in zip(self.x_shape, self.pads, strict=True))]

    def backward_filter(self, x, dy):
        x, dw, summed = np.pad(x.astype(float), self.pads), np.zeros(self.w_shape), [0, *range(2, x.ndim)]
        for at_x, at_w, at_y in self._windows():
            dw[at_w] = np.tensordot(dy[at_y].astype(float), x[at_x], (summed, summed))
        return dw


# A layer with everything fused, for the tests of other kinds of array.
LAYER = Loops((2, 8, 6, 5), (16, 8, 2, 2))
X, W, BIAS, DY = map(small_integers, (LAYER.x_shape, LAYER.w_shape, (16,), LAYER.y_shape))
Y = LAYER.forward(X, W)
FUSED = np.maximum(Y + BIAS[:, None, None] + DY, 0)
