"""The process's contexts, and its cache of plans."""

import functools
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from ._native import Context, Plan
from ._problem import Problem

if TYPE_CHECKING:
    from functools import _lru_cache_wrapper

MOST_PLANS = 4096

_Result = TypeVar("_Result")

_lock = threading.Lock()
_contexts: dict[tuple[str, int], Context] = {}
_inherited: list[Context] = []  # never destroyed: their locks and their driver belong to the parent process


def context(device: str, threads: int = 0) -> Context:
    """The one context of "cpu" or "cuda:N" for a number of threads, where 0 is OpenMP's default."""
    with _lock:
        # OpenMP's threads do not survive a fork, and a child that asked for them would wait for ever.
        key = (device, 1 if _is_forked else threads)
        if key not in _contexts:
            _contexts[key] = Context(*key)
        return _contexts[key]


def plan_cache(function: Callable[..., _Result]) -> "_lru_cache_wrapper[_Result]":
    """Keeps the latest results of a function that makes plans. Threads share them, and a forked child starts anew."""
    cached = functools.lru_cache(MOST_PLANS)(function)
    os.register_at_fork(after_in_child=cached.cache_clear)
    return cached


@plan_cache
def plan(
    device: str,
    problem: Problem,
    flags: int = 0,
    algorithm: str | None = None,
    threads: int = 0,
    workspace_limit: int = 0,
) -> Plan:
    return Plan(context(device, threads), problem, flags, workspace_limit, algorithm)


def _start_child() -> None:
    global _lock, _is_forked
    _lock, _is_forked = threading.Lock(), True
    _inherited.extend(_contexts.values())
    _contexts.clear()


_is_forked = False
os.register_at_fork(after_in_child=_start_child)
