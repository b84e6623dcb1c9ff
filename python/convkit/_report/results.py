"""Reads results files, as spreadsheets, `cat` and killed runs leave them."""

import csv
import math
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .._files import InputError

FORMAT = "convkit-results 1"
FACTS = ("format", "convkit", "date", "device", "driver", "peer", "command")
REARRANGEMENTS = ("im2col", "col2im")
OPS = ("forward", "backward_data", "backward_filter", *REARRANGEMENTS)
STATUSES = ("ok", "unsupported", "wrong", "failed")
SHAPE = ("n", "c", "k", "groups", "input", "filter", "stride", "pad", "pad_end", "dilation")
WORDS = ("op", "type", "layout", "fuse", "device", "library", "algorithm", "status")
FIGURES = ("time_us", "spread", "floor_us", "tflops", "gb_per_s", "workspace_bytes", "error")
TEXTS = ("name", "recipe", "note")
COLUMNS = (*SHAPE, *WORDS, *FIGURES, *TEXTS)
STDIN = Path("-")


@dataclass(eq=False)
class Run:
    """The rows under one header."""

    number: int
    source: str
    facts: dict[str, str]
    rows: list["Row"] = field(default_factory=list)


class Row(NamedTuple):
    number: int  # among the rows of all files
    run: Run
    shape: str
    op: str
    type: str
    layout: str
    fuse: str
    device: str
    library: str
    algorithm: str
    status: str
    time_us: float | None
    spread: float | None
    floor_us: float | None
    tflops: float | None
    gb_per_s: float | None
    workspace_bytes: float | None
    error: float | None
    name: str
    recipe: str
    note: str

    @property
    def is_ours(self) -> bool:
        return self.library == "convkit"

    @property
    def is_fault(self) -> bool:
        return self.status in ("wrong", "failed")

    @property
    def kernel(self) -> str:
        return self.recipe.removesuffix("/fixed").rpartition("/")[2]


@dataclass
class Results:
    runs: list[Run] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _unguard(text: str) -> str:
    return text[1:] if re.match(r"'[' ]*[=+\-@#]", text) else text


def _sizes(cells: dict[str, str], column: str) -> str:
    sizes = [re.fullmatch(r"\s*([0-9]+)(?:[.,]00?)?\s*", size) for size in re.split("[xX×]", cells[column])]
    if not all(sizes):
        raise ValueError(f"{column}: '{cells[column][:60]}' is not a whole number, or one for each axis as in 3x3")
    numbers = [size[1] for size in sizes if size]
    return numbers[0] if column not in ("input", "filter") and len(set(numbers)) == 1 else "x".join(numbers)


def _shape_text(cells: dict[str, str]) -> str:
    """Such as "64 3>64 224x224 7x7/2 p3": the command's short form, and whatever else tells shapes apart."""
    size = {column: _sizes(cells, column) for column in SHAPE}

    def unusual(mark: str, column: str, usual: str) -> str:
        return "" if size[column] == usual else mark + size[column]

    return (
        f"{size['n']} {size['c']}>{size['k']}{unusual('g', 'groups', '1')} {size['input']} {size['filter']}"
        f"{unusual('/', 'stride', '1')}{unusual(' p', 'pad', '0')}{unusual(' e', 'pad_end', size['pad'])}"
        f"{unusual(' d', 'dilation', '1')}"
    )


def _facts(comments: Iterable[str], separator: str) -> dict[str, str]:
    """A spreadsheet splits `# key: value` at its commas, and pads it with empty cells."""
    texts = (
        ",".join(cells).strip(", ") for comment in comments for cells in csv.reader([comment], delimiter=separator)
    )
    pairs = (text.lstrip("# ").partition(":") for text in texts)
    return {key.lower(): value.strip() for key, _, value in pairs if key.lower() in FACTS}


def _lines(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each line's number, its text and whether it ends. After `cat`, the next file follows a row that was cut off."""
    lines = re.split(r"\r\n|\r|\n", text)
    for number, line in enumerate(lines, 1):
        line = line.removeprefix("\ufeff")
        if (joint := re.search(r"# format: convkit-results \d+$", line)) and joint.start():
            yield number, line[: joint.start()], False
            line = joint[0]
        yield number, line, number < len(lines)


class _Reader:
    def __init__(self, source: str, results: Results) -> None:
        self._source, self._results = source, results
        self._comments: list[str] = []
        self._header: list[str] = []
        self._separator = self._decimal_mark = ""

    def read(self, text: str) -> None:
        for number, line, is_ended in _lines(text):
            try:
                if not self._take(line, is_ended):
                    self._results.notes.append(f"{self._source}:{number}: ignoring a row that was cut off")
            except (ValueError, csv.Error) as error:
                raise InputError(f"{self._source}:{number}: {error}") from error
        if not self._header:
            raise InputError(f"{self._source}: no header: this is not a results file, from bench -o or verify -o")

    def _take(self, line: str, is_ended: bool) -> bool:
        """False if the line was cut off."""
        start = line.lstrip(',;\t" ')
        if start.startswith("#"):
            self._comments.append(line)
        elif start and not self._take_header(line) and self._header:  # what is above the header is a title
            cells = [cell.strip() for cell in _split(line, self._separator)]
            if not is_ended and len(cells) < len(self._header):
                return False
            self._take_row(cells)
        return True

    def _take_header(self, line: str) -> bool:
        for separator in ",;\t" if "filter" in line.lower() and "input" in line.lower() else "":
            names = [re.sub("[ -]", "_", name.strip().lower()) for name in _split(line, separator)]
            if len(set(names).intersection(COLUMNS)) >= 5:
                self._start_run(names, separator)
                return True
        return False

    def _start_run(self, names: list[str], separator: str) -> None:
        facts = _facts(self._comments, separator)
        if facts.get("format", FORMAT).lower() != FORMAT:
            raise ValueError(f"the format is '{facts['format'][:60]}', but this convkit reads only '{FORMAT}'")
        for column in COLUMNS:
            if names.count(column) > 1:
                raise ValueError(f"the header has column {column} twice")
            if column not in names and column not in TEXTS:
                raise ValueError(f"the header lacks column {column}; is this a results file, from bench or verify?")
        while not names[-1]:
            names.pop()
        self._header, self._separator, self._decimal_mark, self._comments = names, separator, "", []
        self._results.runs.append(Run(len(self._results.runs) + 1, self._source, facts))

    def _take_row(self, values: list[str]) -> None:
        width = len(self._header)
        if len(values) < width - (self._header[-1] == "note") or any(values[width:]):  # an empty note may be gone
            raise ValueError(f"{width} fields expected, {len(values)} found")
        cells = dict(zip(self._header, values, strict=False))
        for column in WORDS:
            if not cells[column]:
                raise ValueError(f"{column} is missing")
        for column, valid in (("op", OPS), ("status", STATUSES)):
            if cells[column].lower() not in valid:
                raise ValueError(f"unknown {column} '{cells[column][:60]}'; valid: {', '.join(valid)}")
        run = self._results.runs[-1]
        row = Row._make(
            (
                *(len(self._results.rows), run, _shape_text(cells)),
                *(sys.intern(cells[column].lower()) for column in WORDS),
                *(self._figure(column, cells[column]) for column in FIGURES),
                *(_unguard(cells.get(column, "")) for column in TEXTS),
            )
        )
        row = row._replace(name=row.name or row.shape, time_us=row.time_us if row.status == "ok" else None)
        run.rows.append(row)
        self._results.rows.append(row)

    def _figure(self, column: str, text: str) -> float | None:
        """A file has one decimal mark. The other would group thousands, and "1,234" alone does not say which it is."""
        if not text:
            return None
        if column == "error" and text.lower() == "inf":
            return math.inf
        found = re.fullmatch(r"(\d+(?:([.,])\d*)?(?:[eE][-+]?\d+)?) *(%?)", text)
        value = float(found[1].replace(",", ".")) if found else math.inf
        if not found or math.isinf(value) or (found[3] and column != "spread") or (column == "time_us" and not value):
            raise ValueError(f"{column}: '{text[:60]}' is not a positive number without thousands separators")
        self._decimal_mark = self._decimal_mark or found[2]
        if found[2] and found[2] != self._decimal_mark:
            raise ValueError(
                f"{column}: '{text[:60]}' is ambiguous, since other numbers have '{self._decimal_mark}' as their "
                "decimal mark"
            )
        return value / 100 if found[3] else value


def find_files(arguments: Iterable[str]) -> list[Path]:
    """Each file once. A folder stands for the .csv files in it and below it."""
    files: dict[Path, Path] = {}
    for path in map(Path, arguments):
        inside = sorted(path.rglob("*.[cC][sS][vV]")) if path != STDIN and path.is_dir() else [path]
        if not inside:
            raise InputError(f"{path} has no .csv files")
        for each in inside:
            files.setdefault(each.resolve(), each)
    return list(files.values())


def read_results(files: Iterable[Path]) -> Results:
    results = Results()
    for path in files:
        source = "standard input" if path == STDIN else str(path)
        try:
            text = (sys.stdin.buffer.read() if path == STDIN else path.read_bytes()).decode("utf-8-sig")
        except OSError as error:
            raise InputError(f"cannot read {source}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise InputError(f"{source} is not UTF-8 text; save it as CSV in UTF-8") from error
        _Reader(source, results).read(text)
    if not results.rows:
        raise InputError("the files have no result rows")
    return results
