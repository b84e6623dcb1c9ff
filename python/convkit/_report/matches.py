"""Which rows stand against each other, and which belong in one summary, by the rules of docs/measuring.md."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple, TypeVar

from .results import REARRANGEMENTS, Row, Run

FASTEST = "fastest"
BEST_LAYOUT = "(each side in its best layout)"

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


class Match(NamedTuple):
    """One case under one algorithm. A peer with nothing to set against it has None."""

    label: str
    ours: Row
    rivals: dict[str, Row | None]
    rows: Sequence[Row]  # all of convkit's that `ours` was chosen from


class Setup(NamedTuple):
    """What the cases of one summary have in common."""

    device: str
    software: tuple[str, ...]  # the versions of convkit, the driver and the peers
    is_timed: bool
    op: str
    type: str
    layout: str
    fuse: str

    @property
    def rearranges(self) -> bool:
        return self.op in REARRANGEMENTS


@dataclass
class Section:
    setup: Setup
    repeat: int  # how many earlier runs measured some of the same cases
    rows: list[Row] = field(default_factory=list)
    matches: list[Match] = field(default_factory=list)
    taken: set[tuple[str, str, str]] = field(default_factory=set)


def group(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def is_family(algorithm: str) -> bool:
    return algorithm not in ("default", "tuned", "recipe")


def fastest(rows: Sequence[Row]) -> Row:
    """Without any time, the row that says most: a fault, else one that passed."""
    return min(rows, key=lambda row: (not row.time_us, row.time_us or 0, not row.is_fault, row.status != "ok"))


def rival_of(ours: Row, theirs: Sequence[Row]) -> Row | None:
    """`theirs` are one peer's rows for the case."""
    has_namesakes = any(row.library == "cudnn" or is_family(row.algorithm) for row in theirs)
    meets_namesake = is_family(ours.algorithm) and has_namesakes and "per_sample_filter" not in ours.fuse
    wanted = ours.algorithm if meets_namesake or ours.algorithm == "tuned" else "default"
    return next((row for row in theirs if row.algorithm == wanted), None)


def _kernel_globs(run: Run) -> list[str] | None:
    """The values of --kernel, or None if the file has lost its command."""
    try:
        words = shlex.split(run.facts["command"].replace("--kernel=", "--kernel "))
    except (KeyError, ValueError):
        return None
    lists = (value for option, value in zip(words, words[1:], strict=False) if option == "--kernel")
    return list(dict.fromkeys(glob.strip().lower() for value in lists for glob in value.split(",")))


def _trials(rows: list[Row], globs: list[str] | None) -> Iterator[list[Row]]:
    """Parts the rows of a case that a run lists more than once."""

    def copies(alike: list[Row]) -> int:
        if alike[0].is_ours and (globs is None or "all" in globs):
            return min(Counter(row.recipe for row in alike).values())
        return max(len(alike) // (len(globs) if globs and alike[0].is_ours else 1), 1)

    sides = group(rows, lambda row: (row.library, row.algorithm)).values()
    count = min(map(copies, sides))
    for i in range(count):
        yield [row for side in sides for row in side[i * len(side) // count : (i + 1) * len(side) // count]]


def _contenders(rows: list[Row], globs: list[str] | None) -> Iterator[tuple[str, list[Row]]]:
    """The labels of one algorithm's rows. Each glob has one row, in order, and `all` has the rest."""
    algorithm, rest = rows[0].algorithm, list(rows)
    for glob in globs or []:
        row = next((row for row in rest if not row.recipe or fnmatchcase(row.kernel, glob)), None)
        if row and glob != "all":
            rest.remove(row)
            yield f"{algorithm}:{glob}", [row]
    if rest and ("all" in globs if globs is not None else len(rest) > 1):
        yield f"{algorithm}:all", rest
    else:
        yield from ((algorithm, [row]) for row in rest)


def _matches(trial: list[Row], globs: list[str] | None) -> Iterator[Match]:
    peers = group(trial, lambda row: row.library)
    ours = peers.pop("convkit", [])
    algorithms = group(ours, lambda row: row.algorithm)
    for alike in algorithms.values():
        for label, rows in _contenders(alike, globs):
            yield Match(label, fastest(rows), {peer: rival_of(rows[0], peers[peer]) for peer in peers}, rows)
    if sum(map(is_family, algorithms)) > 1 and ours[0].op not in REARRANGEMENTS:
        yield Match(FASTEST, fastest(ours), {peer: fastest(peers[peer]) for peer in peers}, ours)


def _by_setup(run: Run) -> dict[Setup, list[Row]]:
    described = run.facts.get("device", "")
    software = tuple(run.facts.get(key, "") for key in ("convkit", "driver", "peer"))
    is_timed = run.facts.get("command", "").split()[1:2] == ["bench"] or any(row.time_us for row in run.rows)
    devices = {  # cards of one model count as one
        name: re.sub(r"^cuda:\d+", "cuda", described if described.startswith(name + " ") else name)
        for name in {row.device for row in run.rows}
    }
    return group(
        run.rows, lambda row: Setup(devices[row.device], software, is_timed, row.op, row.type, row.layout, row.fuse)
    )


def _best_match(matches: list[Match]) -> Match:
    rivals: dict[str, Row | None] = {}
    for peer in dict.fromkeys(peer for match in matches for peer in match.rivals):
        rows = [row for match in matches if (row := match.rivals.get(peer))]
        rivals[peer] = fastest(rows) if rows else None
    ours = fastest([match.ours for match in matches])
    return Match(matches[0].label, ours, rivals, [row for match in matches for row in match.rows])


def _best_layouts(sections: list[Section]) -> Iterator[Section]:
    """Layouts compete only within a run, where both sides had the same ones to choose from."""
    timed = (each for each in sections if each.setup.is_timed and not each.setup.rearranges)
    for key, alike in group(timed, lambda each: (each.setup._replace(layout=BEST_LAYOUT), each.repeat)).items():
        best = Section(*key)
        contested = (match for each in alike for match in each.matches)
        for matches in group(contested, lambda match: (match.ours.run, match.label)).values():
            cases = group(matches, lambda match: (match.ours.name, match.ours.shape)).values()
            has_layouts = any(len({match.ours.layout for match in case}) > 1 for case in cases)
            if has_layouts and any(match.rivals for match in matches):
                best.matches += map(_best_match, cases)
        if runs := {match.ours.run for match in best.matches}:
            best.rows = [row for each in alike for row in each.rows if row.run in runs]
            yield best


def find_sections(runs: Iterable[Run]) -> list[Section]:
    """Runs of one setup share a section, as shards should, unless they measure the same thing again."""
    by_setup: dict[Setup, list[Section]] = defaultdict(list)
    for run in runs:
        globs = _kernel_globs(run)
        for setup, rows in _by_setup(run).items():
            cases = group(rows, lambda row: (row.name, row.shape)).values()
            matches = [match for case in cases for trial in _trials(case, globs) for match in _matches(trial, globs)]
            measured = {(match.label, match.ours.name, match.ours.shape) for match in matches}
            section = next((each for each in by_setup[setup] if each.taken.isdisjoint(measured)), None)
            if not section:
                section = Section(setup, len(by_setup[setup]))
                by_setup[setup].append(section)
            section.rows += rows
            section.matches += matches
            section.taken |= measured
    sections = [section for alike in by_setup.values() for section in alike]
    return [*sections, *_best_layouts(sections)]
