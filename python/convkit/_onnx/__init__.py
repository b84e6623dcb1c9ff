"""The convolutions of an ONNX model, as cases."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

from .._case_file import Case
from .._files import InputError
from .tensors import Shape, Sizes, sizes_of, sizes_text
from .walk import Walk


@dataclass
class Listing:
    cases: list[Case] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # the model and its external data


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except DecodeError:
        model = onnx.ModelProto()
    if not model.HasField("graph"):
        raise InputError(f"{path} is not an ONNX model, or is cut off; `convkit cases` reads case files and logs")
    return model


def _advice(model: onnx.ModelProto, sizes: Sizes, lost_at: str) -> str:
    """The flags that would set what the inputs leave open, or else the first shape that was lost."""
    flags = {}
    weights = {tensor.name for tensor in model.graph.initializer}
    for given in model.graph.input:
        if given.name in weights or given.name in sizes.shapes or not given.type.HasField("tensor_type"):
            continue
        axes = sizes_of(sizes.bind(given.type))
        if axes is None or "?" in axes:
            flags[f"--shape {given.name}={sizes_text(sizes.bind(given.type))}"] = True
        flags.update({f"--dim {size}=?": True for size in axes or [] if isinstance(size, str) and size != "?"})
    if flags:
        return f"the inputs have sizes that are not set; give {' '.join(flags)}"
    return f"a shape depends on data, or on an operator that is unknown or refuses its inputs; give --shape {lost_at}"


def list_layers(path: Path, dims: Mapping[str, int], shapes: Mapping[str, Shape]) -> Listing:
    model = _load(path)
    sizes = Sizes(dims, shapes)
    walk = Walk(model, sizes, path.parent)
    try:
        walk.run()
    except RecursionError as error:
        raise InputError(f"{path}: its functions call themselves, or nest too deeply") from error
    sizes.check_all_were_used()
    problems = [f"{layer.name}: {layer.problem}" for layer in walk.layers if not layer.case]
    if lost_at := next((layer.lost_at for layer in walk.layers if layer.lost_at), ""):
        problems.append(_advice(model, sizes, lost_at))
    if not walk.layers:
        problems.append("the model has no convolutions")
    return Listing([layer.case for layer in walk.layers if layer.case], problems, [path, *walk.external_files])
