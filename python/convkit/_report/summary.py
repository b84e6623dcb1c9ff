"""The figures that `convkit bench` prints under its tables."""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean, median
from typing import Any

from .matches import FASTEST, Match, Section, group, is_family
from .results import Row

LARGE_MB = 10


def speed_up(ours: Row, rival: Row | None) -> float | None:
    return rival.time_us / ours.time_us if rival and rival.time_us and ours.time_us else None


def _subset(pairs: Sequence[tuple[Row, Row]], which: str) -> list[str]:
    ratios = [ratio for pair in pairs if (ratio := speed_up(*pair))]
    if not ratios:
        return []
    return [f"on the {len(ratios)} {which}: geometric mean {geometric_mean(ratios):.3f}, worst {min(ratios):.3f}"]


def _remarks(section: Section, pairs: Sequence[tuple[Row, Row]], ran: Sequence[Row]) -> list[str]:
    """Where the peer's work differs from convkit's, or a part of the cases tells more than all."""
    remarks = list(dict.fromkeys(f"{row.library} {row.note}" for row in ran if row.note))
    if separate := sum(row.recipe.startswith("separate") for row in ran):
        remarks.append(f"{ran[0].library} ran a separate pass in place of a fused plan in {separate} of {len(ran)}")
        remarks += _subset([pair for pair in pairs if not pair[1].recipe.startswith("separate")], "that it fused")
    if section.setup.rearranges:
        large = [pair for pair in pairs if (pair[0].gb_per_s or 0) * (pair[0].time_us or 0) > 1e3 * LARGE_MB]
        remarks += _subset(large, f"of over {LARGE_MB} MB")
    return remarks


def _rival_text(label: str, rival: Row) -> str:
    if rival.library == "copy":
        return "a copy"
    if label == FASTEST:
        return f"{rival.library}'s fastest"
    role = "namesake" if is_family(rival.algorithm) else "fastest plan" if rival.algorithm == "tuned" else "first pick"
    return f"{rival.library}'s {role}"


def _against(section: Section, matches: Sequence[Match], peer: str) -> dict[str, Any]:
    met = [(match.ours, rival) for match in matches if (rival := match.rivals.get(peer))]
    ran = [rival for _, rival in met if rival.status == "ok"]
    pairs = [pair for pair in met if speed_up(*pair)]
    figures = {
        "peer": peer,
        "against": _rival_text(matches[0].label, met[0][1]) if met else f"{peer} has no namesake",
        "peer_ran": len(ran),
        "remarks": _remarks(section, pairs, ran),
    }
    if pairs:
        ratios = [speed_up(*pair) or 0 for pair in pairs]
        ours, theirs = (sum(row.time_us or 0 for row in side) for side in zip(*pairs, strict=True))
        figures |= {"mean": geometric_mean(ratios), "median": median(ratios), "summed": theirs / ours}
        figures |= {"worst": min(ratios), "worst_case": pairs[ratios.index(min(ratios))][0].name}
    return figures


def summarise(section: Section) -> Iterator[dict[str, Any]]:
    """A line for each algorithm and peer, with its matches as row numbers: convkit's, and the peer's or None."""
    for label, matches in group(section.matches, lambda match: match.label).items():
        ours = [match.ours for match in matches]
        over_floor = [row.time_us / row.floor_us for row in ours if row.time_us and row.floor_us]
        line = {
            "algorithm": label,
            "cases": len(ours),
            "ran": sum(row.status == "ok" for row in ours),
            "faults": sum(row.is_fault for match in matches for row in match.rows),
            "total_ms": sum(row.time_us or 0 for row in ours) / 1e3 or None,
            "over_floor": geometric_mean(over_floor) if over_floor else None,
        }
        for peer in dict.fromkeys(peer for match in matches for peer in match.rivals) or [""]:
            rivals = [match.rivals.get(peer) for match in matches]
            pairs = [(row.number, rival.number if rival else None) for row, rival in zip(ours, rivals, strict=True)]
            yield line | {"pairs": pairs} | (_against(section, matches, peer) if peer else {})
