"""Moves a model's convolutions to convkit by changing their classes, so that all else about them stays."""

import functools
import warnings
from typing import Any, TypeVar

import torch
from torch import nn
from torch.ao.nn.quantized.modules.conv import _ConvNd as _QuantizedConvolution
from torch.nn.modules.conv import _ConvNd
from torch.nn.utils import parametrize

from . import _modules
from ._redirect import Redirection

_Model = TypeVar("_Model", bound=nn.Module)

_COUNTERPARTS: dict[type[nn.Module], type[nn.Module]] = {
    nn.Conv1d: _modules.Conv1d,
    nn.Conv2d: _modules.Conv2d,
    nn.Conv3d: _modules.Conv3d,
    nn.ConvTranspose1d: _modules.ConvTranspose1d,
    nn.ConvTranspose2d: _modules.ConvTranspose2d,
    nn.ConvTranspose3d: _modules.ConvTranspose3d,
}


class _Derived(nn.Module):
    """The base of classes that are made here. Pickle cannot find those by name, so it makes them again."""

    _original: type[nn.Module]

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _new_module, (self._original,), self.__getstate__()  # type: ignore[no-untyped-call]


class _Redirected(_Derived):
    """For a class with a forward of its own, which may call torch.nn.functional."""

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        redirection = Redirection()
        with redirection:
            result = super().forward(*args, **kwargs)
        if not redirection.has_convolved:
            warnings.warn(f"{type(self).__name__}.forward calls no convolution that convkit can take", stacklevel=2)
        return result


def _new_module(original: type) -> nn.Module:
    """Pickles refer to this by name."""
    return object.__new__(_converted(original))


@functools.cache
def _converted(original: type[nn.Module]) -> type[nn.Module]:
    if original in _COUNTERPARTS:
        return _COUNTERPARTS[original]
    bases: tuple[type, ...] = (_Redirected, original)
    for theirs, ours in _COUNTERPARTS.items():
        methods = ("forward", "_conv_forward")
        if issubclass(original, theirs) and all(getattr(original, name) is getattr(theirs, name) for name in methods):
            bases = (_Derived, original, ours)
    members = {"_original": original, "__module__": __name__}
    if lazy_target := getattr(original, "cls_to_become", None):
        members["cls_to_become"] = _converted(lazy_target)
    return type(original.__name__, bases, members)


def _change_class(module: nn.Module) -> None:
    current: type = type(module)
    if parametrize.is_parametrized(module):
        # Removing a parametrization goes back to the first base. Deep copies share the class, so it must not change.
        module.__class__ = type(current.__name__, (_converted(current.__bases__[0]),), dict(vars(current)))
    else:
        module.__class__ = _converted(current)


def _obstacle(module: nn.Module) -> str | None:
    """Why a convolution cannot be moved."""
    if isinstance(module, _QuantizedConvolution):
        return "it is quantized"
    if isinstance(module, torch.jit.ScriptModule) and "Conv" in getattr(module, "original_name", ""):
        return "it is compiled by TorchScript"
    if isinstance(module, _ConvNd) and "forward" in vars(module):
        return "its forward was replaced on the instance; convert the model before that is done"
    return None


def convert(model: _Model) -> _Model:
    """Moves the model's Conv and ConvTranspose modules to convkit, in place, and returns the model.

    Parameters, buffers and hooks stay the same objects. A warning names each convolution that has to stay behind.
    """
    has_convolutions = False
    for name, module in model.named_modules():
        if obstacle := _obstacle(module):
            warnings.warn(f"{name or 'the model'} ({type(module).__name__}) stays on PyTorch: {obstacle}", stacklevel=2)
        elif not isinstance(module, _ConvNd):
            continue
        elif not isinstance(module, (_Derived, *_COUNTERPARTS.values())):
            _change_class(module)
        has_convolutions = True
    if not has_convolutions:
        warnings.warn(f"{type(model).__name__} has no Conv or ConvTranspose module to convert", stacklevel=2)
    return model
