"""The short way, for plain tensors: one look-up, one allocation and one call of the library.

Many kernels last under 10 microseconds, so every attribute and call here counts. examples/host_time.py measures it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, is_grad_enabled
from torch._C import (
    _are_functorch_transforms_active,
    _is_any_autocast_enabled,
    _is_torch_function_mode_enabled,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from .._plans import plan_cache
from ._arguments import Axes, Operand, derivatives, describe, missing_pixels, normalise
from ._operators import CONVOLUTION, autocast, checked_pass, decompose, differentiate, gradient_tasks, is_transformed
from ._passes import Pass, bias_gradient, format_of_copy

_PLAIN = frozenset((Tensor, torch.nn.Parameter, type(None)))

_Described = tuple[Any, Any, torch.dtype, torch.device]  # an Operand, which takes longer to make


def _needs_dispatcher(a: Tensor, b: Tensor, c: Tensor | None) -> bool:
    """Whether anything would miss a call that went straight to the library."""
    return (
        is_dynamo_compiling()
        or type(a) not in _PLAIN
        or type(b) not in _PLAIN
        or type(c) not in _PLAIN
        or _is_torch_function_mode_enabled()
        or _len_torch_dispatch_stack() > 0
        or _are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or _is_tracing()
    )


@plan_cache
def _forward_pass(x: _Described, w: _Described, bias: _Described | None, is_autocast: bool, *given: Any) -> Pass | None:
    """None for a call that is more, or less, than one pass."""
    a, b, addend = Operand(*x), Operand(*w), Operand(*bias) if bias else None
    arguments = normalise(*given)
    task = describe(a, b, addend, arguments, is_autocast)
    if a.device.type == "meta" or 0 in (*a.shape, *b.shape) or any(missing_pixels(arguments)):
        return None
    return Pass(task, a, b, addend.dtype if addend else None)


class _BackwardPasses(NamedTuple):
    gradient_format: torch.memory_format | None  # of the one copy that both passes read, if they need one
    to_input: Pass
    to_weight: Pass
    to_weight_and_bias: Pass | None


@plan_cache
def _backward_passes(forward: Pass, x: _Described, w: _Described, gradient_strides: Any) -> _BackwardPasses:
    """Hooks on saved tensors may have changed x and w since the forward pass."""
    a, b, task = Operand(*x), Operand(*w), forward.task
    gradient = Operand(task.shape, gradient_strides, forward.dtype, forward.device)
    gradient_format = format_of_copy(gradient, task.channels_last)
    if gradient_format is not None:
        gradient = gradient._replace(strides=forward.strides)
    to_a, to_b = gradient_tasks(task, a, b)
    (_, *for_a), (_, *for_b) = derivatives(task.operation, a, b, gradient)
    with_bias = None if forward.is_transposed else Pass(to_b, a, gradient, forward.bias_type)
    return _BackwardPasses(gradient_format, checked_pass(to_a, *for_a), checked_pass(to_b, *for_b), with_bias)


def _is_weight_asked_for(node: Any) -> bool:
    """torch.autograd.grad may want the input's gradient alone, which `needs_input_grad` does not tell."""
    try:
        return torch._C._will_engine_execute_node(node.next_functions[1][0])
    except RuntimeError:  # its answer for a leaf that torch.autograd.grad returns
        return True


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    x, w = ctx.saved_tensors
    forward, needed = ctx.forward_pass, ctx.needs_input_grad
    if _needs_dispatcher(x, w, gradient) or is_grad_enabled():
        return *differentiate(forward.task, x, w, forward.bias_type, gradient, needed), None
    gradient_format, to_input, to_weight, to_weight_and_bias = _backward_passes(
        forward, (x.shape, x.stride(), x.dtype, x.device), (w.shape, w.stride(), w.dtype, w.device), gradient.stride()
    )
    if gradient_format is not None:
        gradient = gradient.contiguous(memory_format=gradient_format)
    dx = dw = dbias = None
    if needed[0]:
        dx = to_input.run(gradient, w)
    if needed[1] and _is_weight_asked_for(ctx):
        if to_weight_and_bias is None:
            dw = to_weight.run(gradient, x)
        elif needed[2]:
            dbias = forward.allocate(forward.shape[1:2], (1,), forward.bias_type)
            dw = to_weight_and_bias.run(x, gradient, dbias)
        else:
            dw = to_weight.run(x, gradient)
    if needed[2] and dbias is None:
        dbias = bias_gradient(gradient, forward.bias_type)
    return dx, dw, dbias, None


class ConvkitConvolution(torch.autograd.Function):
    backward = staticmethod(_backward)

    @staticmethod
    def forward(ctx: Any, x: Tensor, w: Tensor, bias: Tensor | None, forward_pass: Pass) -> Tensor:
        ctx.save_for_backward(x, w)
        ctx.forward_pass = forward_pass
        return forward_pass.run(x, w, bias)


# These two skip Function's wrappers in Python, which serve only what `_needs_dispatcher` rules out.
_run_recorded: Callable[..., Tensor] = super(torch.autograd.Function, ConvkitConvolution).apply
ConvkitConvolution._backward_cls.apply = _backward  # type: ignore[attr-defined]


def _dispatch(x: Tensor, w: Tensor, bias: Tensor | None, *given: Any) -> Tensor:
    function = decompose if not is_dynamo_compiling() and is_transformed() else CONVOLUTION
    out: Tensor = function(x, w, bias, *normalise(*given))
    return out


def convolve(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    rank: int,
    transposed: bool,
    stride: Axes,
    padding: Axes | str,
    output_padding: Axes,
    dilation: Axes,
    groups: int,
) -> Tensor:
    if _needs_dispatcher(x, w, bias):
        return _dispatch(x, w, bias, rank, transposed, stride, padding, output_padding, dilation, groups)
    shape, is_autocast = x.shape, False
    if len(shape) == rank + 1:
        return convolve(
            x.unsqueeze(0), w, bias, rank, transposed, stride, padding, output_padding, dilation, groups
        ).squeeze(0)
    if _is_any_autocast_enabled():
        x, w, bias, is_autocast = autocast(x, w, bias)
    a, b = (shape, x.stride(), x.dtype, x.device), (w.shape, w.stride(), w.dtype, w.device)
    addend = None if bias is None else (bias.shape, (), bias.dtype, bias.device)
    try:
        ready = _forward_pass(
            a, b, addend, is_autocast, rank, transposed, stride, padding, output_padding, dilation, groups
        )
    except TypeError:  # a list cannot be a key
        hashable = [tuple(axes) if type(axes) is list else axes for axes in (stride, padding, output_padding, dilation)]
        ready = _forward_pass(a, b, addend, is_autocast, rank, transposed, *hashable, groups)
    if ready is None:
        return _dispatch(x, w, bias, rank, transposed, stride, padding, output_padding, dilation, groups)
    if is_grad_enabled() and (w.requires_grad or x.requires_grad or (bias is not None and bias.requires_grad)):
        return _run_recorded(x, w, bias, ready)
    return ready.run(x, w, bias)
