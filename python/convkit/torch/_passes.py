"""Runs one pass on plain tensors. All that does not depend on their addresses is worked out beforehand."""

import math
from collections.abc import Callable

import torch
from torch import _C, Tensor

from .._native import Plan
from .._plans import plan
from .._problem import (
    GPU_ALIGNMENT,
    Feature,
    Flag,
    Layout,
    Operation,
    Problem,
    Sizes,
    Type,
    dense_strides,
    describe_tensor,
    is_dense,
    memory_order,
)
from ._arguments import TYPES, Operand, Task, memory_format, roles

_Allocator = Callable[[Sizes, Sizes, torch.dtype], Tensor]
_Planned = tuple[object, Callable[..., None], int]  # PyTorch's settings at the time, Plan.run, the workspace's bytes


def _allows_tf32() -> bool:
    return _C._get_fp32_precision_getter("cuda", "conv") == "tf32"


def _f32_gpu_settings() -> tuple[bool, bool]:
    return _C._get_cudnn_benchmark(), _allows_tf32()


def _result(task: Task, a: Operand) -> Operand:
    strides = dense_strides(task.shape, Layout.NHWC if task.channels_last else Layout.NCHW)
    return Operand(tuple(task.shape), strides, a.dtype, a.device)


def format_of_copy(operand: Operand, channels_last: bool) -> torch.memory_format | None:
    """None if the operand serves as it is. A slice or an expanded tensor is copied, which the fastest kernels repay."""
    if any(is_dense(operand.shape, operand.strides, layout) for layout in (Layout.NCHW, Layout.NHWC)):
        return None
    return memory_format(len(operand.shape), channels_last)


def _as_read(operand: Operand, task: Task) -> Operand:
    """After any copy."""
    is_copied = format_of_copy(operand, task.channels_last) is not None
    return _result(task._replace(shape=operand.shape), operand) if is_copied else operand


def problem_of(task: Task, a: Operand, b: Operand, bias_type: torch.dtype | None) -> Problem:
    """`bias_type` is that of the bias, or in backward-filter of its gradient."""
    x, w, y = roles(task.operation, _as_read(a, task), _as_read(b, task), _result(task, a))
    order = memory_order(x[:2], y[:2], w[:2])
    is_tf32 = a.dtype == torch.float32 and a.device.type == "cuda" and _allows_tf32()
    element = Type.TF32 if is_tf32 else TYPES[a.dtype]
    features: dict[int, int] = {Operation.FORWARD: Feature.BIAS, Operation.BACKWARD_FILTER: Feature.BIAS_GRADIENT}
    return Problem(
        task.operation,
        x.shape[0],
        x.shape[1],
        y.shape[1],
        input=tuple(x.shape[2:]),
        filter=tuple(w.shape[2:]),
        **task.geometry._asdict(),
        x=describe_tensor(element, x.shape, x.strides, order),
        w=describe_tensor(element, w.shape, w.strides, order),
        y=describe_tensor(element, y.shape, y.strides, order),
        features=features.get(task.operation, 0) if bias_type else 0,
        bias_type=TYPES[bias_type] if bias_type and bias_type != a.dtype else 0,
    )


def _gpu_plan(device: torch.device, problem: Problem, tensor_bytes: int) -> Plan:
    if not _C._get_cudnn_benchmark() or torch.cuda.is_current_stream_capturing():
        # The library's own limit can rule out copying both operands, and PyTorch gets this memory back at once.
        return plan(str(device), problem, workspace_limit=2 * tensor_bytes + (64 << 20))
    torch.cuda.synchronize(device)  # queued work would disturb the timing
    try:
        return plan(str(device), problem, Flag.MEASURE)
    except MemoryError:  # the planner allocates its own buffers, and PyTorch may hold all that is free
        torch.cuda.empty_cache()
        return plan(str(device), problem, Flag.MEASURE)


class Pass:
    """For operands that are checked and not empty. It makes its plan at the first run, and anew if settings change."""

    def __init__(self, task: Task, a: Operand, b: Operand, bias_type: torch.dtype | None) -> None:
        self.task, self.a, self.b, self.bias_type = task, a, b, bias_type
        self.shape, self.strides, self.dtype, self.device = _result(task, a)
        self.a_format = format_of_copy(a, task.channels_last)
        self.b_format = format_of_copy(b, task.channels_last)
        self.is_transposed = task.operation == Operation.BACKWARD_DATA
        self.gpu: int | None = self.device.index if self.device.type == "cuda" else None
        self.unaligned_bits = 0 if self.gpu is None else GPU_ALIGNMENT - 1
        # The allocators of PyTorch's own generated code: empty_strided without the dispatcher, on the current device.
        self.allocate: _Allocator = getattr(_C._dynamo.guards, f"_empty_strided_{self.device.type}")
        self.settings: Callable[[], object] = torch.get_num_threads
        if self.gpu is not None:
            self.settings = _f32_gpu_settings if self.dtype == torch.float32 else _C._get_cudnn_benchmark
        self.planned: _Planned | None = None

    def _plan(self) -> _Planned:
        problem = problem_of(self.task, self.a, self.b, self.bias_type)
        if self.gpu is None:
            made = plan("cpu", problem, threads=torch.get_num_threads())
        else:
            elements = sum(map(math.prod, (self.a.shape, self.b.shape, self.shape)))
            made = _gpu_plan(self.device, problem, elements * self.dtype.itemsize)
        self.planned = (self.settings(), made.run, made.workspace_bytes)
        return self.planned

    def run(self, a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
        """Backward-filter writes the bias's gradient into `bias`, which then has to be freshly allocated."""
        gpu, stream = self.gpu, 0
        if gpu is not None:
            if gpu != _C._cuda_getDevice():
                with torch.cuda.device(gpu):
                    return self.run(a, b, bias)
            stream = _C._cuda_getCurrentRawStream(gpu)
        planned = self.planned
        if planned is None or planned[0] != self.settings():
            planned = self._plan()
        _, launch, workspace_bytes = planned

        if self.a_format is not None:
            a = a.contiguous(memory_format=self.a_format)
        if self.b_format is not None:
            b = b.contiguous(memory_format=self.b_format)
        a_address, b_address, bias_address = a.data_ptr(), b.data_ptr(), 0
        if bias is not None:
            bias = bias.contiguous()
            bias_address = bias.data_ptr()
        if (a_address | b_address | bias_address) & self.unaligned_bits:
            return self.run(self._aligned(a), self._aligned(b), None if bias is None else self._aligned(bias))

        out = self.allocate(self.shape, self.strides, self.dtype)
        workspace_address = 0
        if workspace_bytes:
            workspace = self.allocate((workspace_bytes,), (1,), torch.uint8)
            workspace_address = workspace.data_ptr()
        launch(stream, a_address, b_address, out.data_ptr(), workspace_address, bias_address, 0, bias_address)
        if bias is not None and self.is_transposed:  # backward-data has no epilogue
            add_bias(out, bias)
        return out

    def _aligned(self, tensor: Tensor) -> Tensor:
        return tensor.clone() if tensor.data_ptr() & self.unaligned_bits else tensor


def add_bias(out: Tensor, bias: Tensor) -> Tensor:
    return out.add_(bias.to(out.dtype).view(-1, *[1] * (out.dim() - 2)))


def bias_gradient(gradient: Tensor, bias_type: torch.dtype | None) -> Tensor:
    return gradient.sum((0, *range(2, gradient.dim())), dtype=bias_type)
