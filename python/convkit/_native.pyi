"""The C library's contexts and plans, as convkit.h describes them.

A failure raises ValueError (CVK_INVALID), NotImplementedError (CVK_UNSUPPORTED), MemoryError or RuntimeError.
"""

from typing import TypedDict, final, type_check_only

from ._problem import Problem, Sizes

@type_check_only
class ContextInfo(TypedDict):
    device: str
    model: str
    driver: str
    note: str
    cache_dir: str
    tuning_file: str
    cache_note: str
    threads: int
    ordinal: int
    memory_bytes: int
    l2_bytes: int
    is_gpu: bool

@type_check_only
class PlanInfo(TypedDict):
    algorithm: str
    kernel: str
    recipe: str
    traits: int
    origin: int
    workspace_bytes: int
    estimated_seconds: float
    measured_seconds: float

@final
class Context:
    def __new__(cls, device: str | None = None, threads: int = 0, cache_dir: str | None = None) -> Context: ...
    def describe(self) -> ContextInfo: ...
    def alloc(self, size: int, /) -> int: ...
    def free(self, address: int, /) -> None: ...
    def copy(self, stream: int, to: int, source: int, size: int, /) -> None: ...
    def clear(self, stream: int, address: int, size: int, /) -> None: ...
    def wait(self, stream: int, /) -> None: ...

@final
class Plan:
    def __new__(
        cls,
        context: Context,
        problem: Problem,
        flags: int = 0,
        workspace_limit: int = 0,
        algorithm: str | None = None,
        kernel: str | None = None,
        recipe: str | None = None,
    ) -> Plan: ...
    @property
    def workspace_bytes(self) -> int: ...
    def describe(self) -> PlanInfo: ...
    def run(
        self,
        stream: int,
        a: int,
        b: int,
        out: int,
        workspace: int = 0,
        bias: int = 0,
        residual: int = 0,
        bias_gradient: int = 0,
        /,
    ) -> None:
        """Runs on addresses, which the caller answers for. `workspace` has to hold `workspace_bytes`."""

def version() -> str: ...
def output_shape(problem: Problem, /) -> Sizes:
    """Validates the problem, and gives the spatial sizes of y."""

def read_capsule(capsule: object, /) -> tuple[int, tuple[int, int, int], Sizes, Sizes | None]:
    """A DLPack tensor's first address, (code, bits, lanes), shape and strides. The capsule keeps the memory."""

def make_capsule(
    owner: object, address: int, device: tuple[int, int], dtype: tuple[int, int, int], shape: Sizes, strides: Sizes, /
) -> object:
    """An unversioned DLPack capsule. `owner` lives until the consumer is done."""
