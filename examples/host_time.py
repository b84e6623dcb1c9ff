"""Measures the host's time for one eager convolution, on convkit and on PyTorch.

A sample runs a short chain of tiny layers and does not wait for the GPU, whose queue never fills. On a CPU the figures
include the arithmetic.
"""

import argparse
import copy
import itertools
import statistics
import time
from collections.abc import Callable

import convkit.torch
import torch
from torch import Tensor, nn

DEPTH = 32
WORKS = ("no grad", "forward", "forward + backward", "the same, autocast")


def microseconds_per_layer(
    layers: list[nn.Conv2d], function: Callable[..., Tensor] | None, x: Tensor, work: str
) -> float:
    """Calls `function` on the layers' parameters, or else the layers themselves."""
    parameters, gradient = [(layer.weight, layer.bias) for layer in layers], torch.ones_like(x)
    for layer in layers:
        layer.zero_grad()
    if x.is_cuda:
        torch.cuda.synchronize()
    with torch.set_grad_enabled(work != "no grad"), torch.autocast(x.device.type, x.dtype, enabled=work == WORKS[3]):
        start = time.perf_counter()
        if function:
            for weight, bias in parameters:
                x = function(x, weight, bias, 1, 1)
        else:
            for layer in layers:
                x = layer(x)
        if work in WORKS[2:]:
            torch.autograd.backward(x, gradient)
        return (time.perf_counter() - start) / DEPTH * 1e6


def compare(is_functional: bool, has_bias: bool, work: str, device: str, rounds: int) -> list[float]:
    """PyTorch's median, and convkit's."""
    channels, size = (64, 8) if device == "cuda" else (2, 2)
    x = torch.randn(2, channels, size, size).to(device, torch.bfloat16, memory_format=torch.channels_last)
    dtype = torch.float32 if work == WORKS[3] else x.dtype
    theirs = [nn.Conv2d(channels, channels, 3, 1, 1, bias=has_bias, device=device, dtype=dtype) for _ in range(DEPTH)]
    for layer in theirs:
        layer.weight.data = layer.weight.contiguous(memory_format=torch.channels_last)
    ours = [convkit.torch.convert(layer) for layer in copy.deepcopy(theirs)]
    sides = ((theirs, nn.functional.conv2d), (ours, convkit.torch.conv2d))
    samples = [
        [microseconds_per_layer(layers, function if is_functional else None, x, work) for layers, function in sides]
        for _ in range(1 + rounds)
    ]
    return [statistics.median(times) for times in zip(*samples[1:], strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--rounds", type=int, default=40, help="samples of each side's time (default: 40)")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds has to be at least 1")
    torch.set_num_threads(1)
    print("call        bias  work                PyTorch us  convkit us")
    for call, bias, work in itertools.product(("functional", "module"), ("no", "yes"), WORKS):
        theirs, ours = compare(call == "functional", bias == "yes", work, options.device, options.rounds)
        print(f"{call:12}{bias:6}{work:20}{theirs:10.1f}{ours:12.1f}", flush=True)


if __name__ == "__main__":
    main()
