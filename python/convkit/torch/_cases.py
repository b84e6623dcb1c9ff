"""Lists the convolutions that a model runs, as a case file."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from .._case_file import Case, format_cases
from .._problem import Feature, Layout, Operation, Problem, Type
from ._arguments import Operand
from ._operators import CONV_PASS, task_of
from ._passes import problem_of
from ._redirect import Redirection


def _case(name: str, problem: Problem) -> Case:
    layouts = [Layout(tensor.layout).name.lower() for tensor in (problem.x, problem.w, problem.y)]
    bias = "float_bias" if problem.bias_type else "bias"
    return Case(
        name,
        problem.n,
        problem.c,
        problem.k,
        problem.groups,
        problem.input,
        problem.filter,
        problem.stride,
        problem.pad_begin,
        problem.pad_end,
        problem.dilation,
        op=Operation(problem.operation).name.lower(),
        type=Type(problem.x.type).name.lower(),
        layout=layouts[0] if len(set(layouts)) == 1 else "/".join(layouts),
        fuse=bias if problem.features & Feature.BIAS else "",
    )


class _Recorder(TorchDispatchMode):
    """Sees each pass as the library would, after autocast, and names it by the innermost module that is running."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.cases: list[Case] = []
        self.running = [type(model).__name__]
        for name, module in model.named_modules():
            if isinstance(module, torch.jit.ScriptModule):
                raise TypeError(f"{name or 'the model'} is compiled by TorchScript, which hides its convolutions")
            if name:
                self._watch(name, module)

    def _watch(self, name: str, module: nn.Module) -> None:
        def leave(*_: Any) -> None:
            self.running.pop()

        module.register_forward_pre_hook(lambda *_: self.running.append(name))
        module.register_forward_hook(leave, always_call=True)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is CONV_PASS and args[0].numel() and args[1].numel():
            a, b, bias, *arguments = args
            problem = problem_of(task_of(*arguments), Operand.of(a), Operand.of(b), getattr(bias, "dtype", None))
            self.cases.append(_case(self.running[-1], problem))
        return func(*args, **(kwargs or {}))


def _copy(model: nn.Module) -> nn.Module:
    # weight_norm and pruning leave computed weights on a module, which deepcopy refuses.
    attributes = (value for module in model.modules() for value in vars(module).values())
    computed = {id(value): value.detach() for value in attributes if isinstance(value, Tensor) and not value.is_leaf}
    return copy.deepcopy(model, computed)


def cases(model: nn.Module, /, *inputs: Any, **named_inputs: Any) -> str:
    """The text of a case file with each distinct convolution of `model(*inputs, **named_inputs)`.

    It runs a copy of the model, so the model and the random number generators stay as they are.
    """
    with torch.inference_mode(False), torch.no_grad():  # in inference mode the recorder would not see single passes
        model = _copy(model)
        recorder = _Recorder(model)
        gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)  # type: ignore[no-untyped-call]
        with torch.random.fork_rng(gpus), torch.compiler.set_stance("force_eager"), Redirection(), recorder:
            model(*inputs, **named_inputs)
    return format_cases(recorder.cases)
