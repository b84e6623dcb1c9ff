"""What the tests of the readers of logs share."""

from pathlib import Path

from command import HEADER, convkit

SAMPLES = Path(__file__).with_name("samples")
SHAPE = HEADER.split(",")[1:]
ASPECTS = ["op", "type", "layout", "fuse"]


def read(text):
    return convkit("cases", "-", stdin=text)


def clean(text):
    result = read(text)
    assert (result.status, result.err) == (0, "")
    return result


def aspects(result):
    """For each case, the pass, type, layout and fusion that it has."""
    return [" ".join(row[name] for name in ASPECTS if row.get(name, "") not in ("", "none")) for row in result.rows]


def shapes(result):
    return result.columns(*SHAPE)


def shapes_of(*cases):
    result = convkit("cases", *cases)
    assert result.status == 0 and result.rows
    return shapes(result)
