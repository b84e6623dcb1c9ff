"""What the tests of convkit.torch share."""

import convkit.torch
import pytest
import torch
from torch.nn import functional

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])

# Relative to the largest expected value. On a GPU f32 goes through TF32 by default.
TOLERANCES = {torch.float64: 1e-11, torch.float32: 2e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}
TF32_TOLERANCE = 4e-3


def random(*shape, device="cpu", dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator).to(device, dtype)


def channels_last(tensor):
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def assert_near(actual, expected, tolerance=None):
    if tolerance is None:
        is_tf32 = actual.is_cuda and actual.dtype == torch.float32
        tolerance = TF32_TOLERANCE if is_tf32 else TOLERANCES[actual.dtype]
    expected = expected.detach().double().cpu()
    scale = float(expected.abs().max()) if expected.numel() else 0
    torch.testing.assert_close(actual.detach().double().cpu(), expected, rtol=0, atol=tolerance * scale)


def with_gradients(function, tensors, gradient=None):
    """The result, and then the gradient of each tensor."""
    leaves = [tensor.detach().requires_grad_() for tensor in tensors]
    result = function(*leaves)
    gradient = random(*result.shape).bfloat16() if gradient is None else gradient
    return result, *torch.autograd.grad(result, leaves, gradient.to(result))


def check(name, tensors, gradient=None, function=None, **arguments):
    """Compares the result and the gradients with PyTorch's in f64, and returns them."""
    ours = with_gradients(function or (lambda *t: getattr(convkit.torch, name)(*t, **arguments)), tensors, gradient)
    exact = [tensor.double().cpu().contiguous() for tensor in tensors]
    theirs = with_gradients(lambda *t: getattr(functional, name)(*t, **arguments), exact, gradient)
    for actual, expected in zip(ours, theirs, strict=True):
        assert_near(actual, expected)
    return ours


def pytorch_convolutions(function):
    """The names of PyTorch's own convolution operators that a call runs."""
    with torch.autograd.profiler.profile() as profile:
        function()
    names = {event.name for event in profile.function_events}
    return {name for name in names if name.startswith("aten::") and "conv" in name}
