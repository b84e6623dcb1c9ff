"""Convolutions as the rows of a case file, which `convkit bench` reads."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace

MAX_NAME_BYTES = 255

Axes = tuple[int, ...]


@dataclass(frozen=True)
class Case:
    """One row. Every tuple has a number for each spatial axis, and empty text leaves the choice to the command."""

    name: str
    n: int
    c: int
    k: int
    groups: int
    input: Axes
    filter: Axes
    stride: Axes
    pad: Axes
    pad_end: Axes
    dilation: Axes
    op: str = ""
    type: str = ""
    layout: str = ""
    fuse: str = ""

    @property
    def spans(self) -> Axes:
        """The sizes of the dilated filter."""
        return tuple((taps - 1) * step + 1 for taps, step in zip(self.filter, self.dilation, strict=True))

    @property
    def output(self) -> Axes:
        axes = zip(self.input, self.spans, self.stride, self.pad, self.pad_end, strict=True)
        return tuple((size + begin + end - span) // stride + 1 for size, span, stride, begin, end in axes)


def from_transposed(layer: Case, output_padding: Sequence[int]) -> Case:
    """The ordinary convolution whose backward-data pass is `layer`.

    `layer` has the transposed convolution's own input, channels in (`c`) and out (`k`), and padding. Outputs that lie
    past every window, and so are always zero, are left out where a case cannot describe them.
    """
    sizes, pad, pad_end = [], [], []
    axes = zip(layer.input, layer.spans, layer.stride, layer.pad, layer.pad_end, output_padding, strict=True)
    for size, span, stride, begin, end, extra in axes:
        begin, end = max(begin, 0), end - extra
        # The ordinary convolution may leave less than a stride of its padded input unread.
        unread = min(max(extra, -end), stride - 1)
        pad.append(begin)
        pad_end.append(max(end + unread, 0))
        sizes.append((size - 1) * stride + span + unread - begin - pad_end[-1])
    shape = replace(layer, c=layer.k, k=layer.c, input=tuple(sizes), pad=tuple(pad), pad_end=tuple(pad_end))
    return replace(shape, op="backward_data", fuse="")  # only the forward pass has an epilogue


def _escape(character: str) -> str:
    return "".join(f"\\x{byte:02x}" for byte in character.encode(errors="surrogatepass"))


def printable(text: str) -> str:
    """With \\xNN for the bytes of each character that cannot be shown."""
    return "".join(character if character.isprintable() else _escape(character) for character in text)


def _name_field(name: str) -> str:
    """Text that no spreadsheet takes for a formula, even one that splits at semicolons and so misses the quotes."""
    text = re.sub(r'(; *)([=+\-@"])', lambda found: found[1] + _escape(found[2]), printable(name).strip())
    if len(text.encode()) > MAX_NAME_BYTES:  # the end of a layer's path is what tells it from its neighbours
        text = "..." + text.encode()[3 - MAX_NAME_BYTES :].decode(errors="ignore")
    if re.match(r"[' ]*[=+\-@#]", text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search('[,;"]', text) else text


def _field(case: Case, column: str) -> str:
    if column == "name":
        return _name_field(case.name)
    value = getattr(case, column)
    return "x".join(map(str, value)) if isinstance(value, tuple) else str(value)


def fold(cases: Iterable[Case]) -> list[Case]:
    """The first of each set of cases that differ only in name."""
    firsts: dict[Case, Case] = {}
    for case in cases:
        firsts.setdefault(replace(case, name=""), case)
    return list(firsts.values())


def format_cases(cases: Iterable[Case]) -> str:
    """The text of a case file, with repeats folded. Save it as UTF-8."""
    rows = fold(cases)
    columns = [each.name for each in fields(Case) if each.default != "" or any(getattr(row, each.name) for row in rows)]
    lines = [columns, *([_field(row, column) for column in columns] for row in rows)]
    return "".join(",".join(line) + "\n" for line in lines)
