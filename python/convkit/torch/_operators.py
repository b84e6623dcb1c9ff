"""The way through PyTorch's dispatcher, for tracing, tensor subclasses, transforms, and calls of rare kinds.

`convkit::convolution` takes a call as the user made it, and decomposes into `convkit::conv_pass`, which is one pass.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import _C, Tensor
from torch.autograd import forward_ad

from .._plans import plan_cache
from .._problem import Operation
from ._arguments import (
    Arguments,
    Geometry,
    Operand,
    Task,
    check_operands,
    derivatives,
    describe,
    memory_format,
    missing_pixels,
    output_pixels,
    roles,
)
from ._passes import Pass, add_bias, bias_gradient

_library = torch.library.Library("convkit", "DEF")  # type: ignore[no-untyped-call]
torch.library.define(
    "convkit::convolution",
    "(Tensor input, Tensor weight, Tensor? bias, bool transposed, SymInt[] stride, SymInt[]? padding, "
    "SymInt[] output_padding, SymInt[] dilation, SymInt groups) -> Tensor",
    lib=_library,
    tags=[torch.Tag.pt2_compliant_tag],
)
torch.library.define(
    "convkit::conv_pass",
    "(Tensor a, Tensor b, Tensor? bias, int operation, SymInt[] shape, bool channels_last, SymInt[] stride, "
    "SymInt[] dilation, SymInt[] pad_begin, SymInt[] pad_end, SymInt groups) -> Tensor",
    lib=_library,
    tags=[torch.Tag.pt2_compliant_tag],
)
CONVOLUTION = torch.ops.convkit.convolution.default
CONV_PASS = torch.ops.convkit.conv_pass.default


def task_of(operation: int, shape: Sequence[int], channels_last: bool, *geometry: Any) -> Task:
    """From the arguments of `conv_pass` that follow its tensors."""
    stride, dilation, begin, end, groups = geometry
    axes = Geometry(tuple(stride), tuple(dilation), tuple(begin), tuple(end), groups)
    return Task(operation, tuple(shape), channels_last, axes)


def checked_pass(task: Task, a: Operand, b: Operand, bias: Operand | None = None) -> Pass:
    """The library sees only addresses, so sizes that disagree have to stop here."""
    check_operands(a, b, bias, allows_f32_bias=True)
    x, w, y = roles(task.operation, tuple(a.shape), tuple(b.shape), tuple(task.shape))
    fits = x[1] == w[1] * task.geometry.groups and y == (x[0], w[0], *output_pixels(x[2:], w[2:], task.geometry))
    if bias:
        fits = fits and task.operation != Operation.BACKWARD_FILTER and bias.shape == task.shape[1:2]
    if not fits:
        raise RuntimeError(f"sizes {x}, {w} and {y} and the bias do not make a convolution with {task.geometry}")
    return Pass(task, a, b, bias.dtype if bias else None)


_cached_pass = plan_cache(checked_pass)


def _allocate_result(a: Tensor, b: Tensor, bias: Tensor | None, *arguments: Any) -> Tensor:
    _, shape, channels_last, _ = task_of(*arguments)
    return torch.empty(shape, dtype=a.dtype, device=a.device, memory_format=memory_format(len(shape), channels_last))


def _run_pass(a: Tensor, b: Tensor, bias: Tensor | None, *arguments: Any) -> Tensor:
    task = task_of(*arguments)
    if 0 in (a.numel(), b.numel(), *task.shape):
        zeros = _allocate_result(a, b, bias, *arguments).zero_()
        return zeros if bias is None else add_bias(zeros, bias)
    return _cached_pass(task, Operand.of(a), Operand.of(b), None if bias is None else Operand.of(bias)).run(a, b, bias)


def is_transformed() -> bool:
    """Whether a transform of torch.func or forward-mode differentiation is under way."""
    return _C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def _call_pass(task: Task, a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    # A derivative that is registered with an operator serves plain autograd only.
    function: Callable[..., Tensor] = _TransformablePass.apply if is_transformed() else CONV_PASS
    return function(a, b, bias, int(task.operation), task.shape, task.channels_last, *task.geometry)


def gradient_tasks(task: Task, a: Operand, b: Operand) -> tuple[Task, Task]:
    """A filter's gradient takes the filter's own format, or autograd would copy it."""
    (to_a, _, _), (to_b, _, _) = derivatives(task.operation, None, None, None)
    return (
        Task(to_a, a.shape, task.channels_last, task.geometry),
        Task(to_b, b.shape, b.is_channels_last(), task.geometry),
    )


def differentiate(
    task: Task, a: Tensor, b: Tensor, bias_type: torch.dtype | None, gradient: Tensor, needed: Sequence[bool]
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    """The gradients of a, b and the bias, themselves differentiable."""
    to_a, to_b = gradient_tasks(task, Operand.of(a), Operand.of(b))
    (_, *for_a), (_, *for_b) = derivatives(task.operation, a, b, gradient)
    return (
        _call_pass(to_a, *for_a) if needed[0] else None,
        _call_pass(to_b, *for_b) if needed[1] else None,
        bias_gradient(gradient, bias_type) if needed[2] else None,
    )


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    a, b, bias, *arguments = inputs
    ctx.save_for_backward(a, b)
    ctx.save_for_forward(a, b)
    ctx.task, ctx.bias_type = task_of(*arguments), None if bias is None else bias.dtype


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    a, b = ctx.saved_tensors
    needed = ctx.needs_input_grad
    return *differentiate(ctx.task, a, b, ctx.bias_type, gradient, needed), *[None] * (len(needed) - 3)


class _TransformablePass(torch.autograd.Function):
    generate_vmap_rule = True
    setup_context = staticmethod(_save)
    backward = staticmethod(_backward)

    @staticmethod
    def forward(*arguments: Any) -> Any:
        return CONV_PASS(*arguments)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        (a, b), (da, db, dbias) = ctx.saved_tensors, tangents[:3]
        return _call_pass(ctx.task, da, b, dbias) + _call_pass(ctx.task, a, db)


_LOWERED = {torch.float16: Tensor.half, torch.bfloat16: Tensor.bfloat16, torch.float32: Tensor.float}


def autocast(x: Tensor, w: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None, bool]:
    """The operands as autocast wants them, and whether it is on. The kernels take an f32 bias as it is."""
    device = "cuda" if x.is_cuda else "cpu"
    if not torch.is_autocast_enabled(device) or x.is_meta:
        return x, w, bias, False
    dtype = torch.get_autocast_dtype(device)
    lower = _LOWERED[dtype]
    if x.dtype is not dtype and x.dtype in _LOWERED:
        x = lower(x)
    if w.dtype is not dtype and w.dtype in _LOWERED:
        w = lower(w)
    if bias is not None and bias.dtype is not torch.float32 and bias.dtype in _LOWERED:
        bias = lower(bias)
    return x, w, bias, True


def decompose(x: Tensor, w: Tensor, bias: Tensor | None, *given: Any) -> Tensor:
    """What `convkit::convolution` does."""
    arguments = Arguments(*given)
    if x.dim() == len(arguments.stride) + 1:
        return decompose(x.unsqueeze(0), w, bias, *given).squeeze(0)
    x, w, bias, is_autocast = autocast(x, w, bias)
    task = describe(Operand.of(x), Operand.of(w), None if bias is None else Operand.of(bias), arguments, is_autocast)
    missing = missing_pixels(arguments)
    if any(missing):
        x = torch.nn.functional.pad(x, [side for count in reversed(missing) for side in (0, count)])
    return _call_pass(task, x, w, bias)


torch.library.impl("convkit::convolution", "CompositeImplicitAutograd", decompose, lib=_library)
torch.library.impl("convkit::conv_pass", ["cpu", "cuda"], _run_pass, lib=_library)
torch.library.register_fake("convkit::conv_pass", _allocate_result, lib=_library)
torch.library.register_autograd("convkit::conv_pass", _backward, setup_context=_save, lib=_library)
