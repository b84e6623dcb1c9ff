"""convkit compare, on results that the command wrote and on rows with chosen figures."""

import csv
import io
import re

import pytest
from command import HEADER, SMALL, convkit, on_cpu, with_fault

COLUMNS = f"{HEADER},op,type,layout,fuse,device,library,algorithm,status,time_us,spread,recipe,note".split(",")
USUAL = "layer,1,8,8,1,8x8,3x3,1x1,1x1,1x1,1x1,forward,f16,nhwc,none,cuda:0,convkit,default,ok,100,0.01,tile/wide,"


def row(**changes):
    untimed = {} if changes.get("status", "ok") == "ok" else {"time_us": "", "spread": ""}
    return {**dict(zip(COLUMNS, USUAL.split(","), strict=True)), **untimed, **changes}


STEADY = row(name="steady", n=9)


def results(*rows, device="cuda:0 (Model A, 80 GB)", columns=COLUMNS, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n", **dialect})
    writer.writerows([["# format: convkit-results 1"], f"# device: {device}".split(","), columns])
    writer.writerows([item[name.lower()] for name in columns] for item in rows)
    return text.getvalue()


@pytest.fixture
def compare(tmp_path):
    def compare(old, new, *options):
        for name, side in ("old.csv", old), ("new.csv", new):
            (tmp_path / name).write_bytes((side if isinstance(side, str) else results(*side)).encode())
        return convkit("compare", tmp_path / "old.csv", tmp_path / "new.csv", *options)

    return compare


def counts(done, whose="convkit"):
    return re.search(rf"^{whose}: (.*)", done.out, re.MULTILINE)[1]


@pytest.mark.parametrize(
    ("new", "options", "verdict", "status"),
    [
        (row(time_us=105), [], "unchanged", 0),
        (row(time_us=106), [], "slower", 1),
        (row(time_us=106), ["--tolerance", "6.5"], "unchanged", 0),
        (row(time_us=103), ["--tolerance", "0"], "slower", 1),
        (row(time_us=120, spread=0.195), [], "within noise", 0),
        (row(time_us=121, spread=0.195), [], "slower", 1),
        (row(time_us=90), [], "faster", 0),
        (row(time_us="", spread=""), [], "unchanged", 0),
        (row(name="renamed", device="cuda:1", type="FP16", recipe="narrow"), [], "unchanged", 0),
    ],
)
def test_a_time_moves_beyond_both_tolerance_and_noise(compare, new, options, verdict, status):
    done = compare([row()], [new], *options)
    assert (counts(done), done.status) == (f"1 {verdict}", status)
    assert "devices differ" not in done.out


@pytest.mark.parametrize(
    ("old", "new", "verdict", "status"),
    [
        ("ok", "wrong", "broken", 1),
        ("ok", "failed", "broken", 1),
        ("ok", "unsupported", "broken", 1),
        ("unsupported", "failed", "broken", 1),
        ("absent", "wrong", "broken", 1),
        ("ok", "absent", "vanished", 1),
        ("failed", "absent", "dropped", 0),
        ("wrong", "ok", "mended", 0),
        ("unsupported", "ok", "mended", 0),
        ("wrong", "failed", "still faulty", 0),
        ("absent", "ok", "new", 0),
    ],
)
def test_changes_of_status_count_for_convkit_alone(compare, old, new, verdict, status):
    def side(state, library):
        return [STEADY] + [row(status=state, library=library)] * (state != "absent")

    done = compare(side(old, "convkit"), side(new, "convkit"))
    assert (counts(done), done.status) == (f"1 {verdict}, 1 unchanged", status)
    assert f"\n{verdict}\n  layer n1c8k8i8x8f3x3p1 forward f16 nhwc convkit default: " in done.out
    done = compare(side(old, "cudnn"), side(new, "cudnn"))
    assert (counts(done, "peers"), done.status) == (f"1 {verdict}", 0)


def test_the_report_puts_the_largest_change_first_and_leaves_peers_out_of_the_mean(compare):
    old = [row(), STEADY, row(library="cudnn")]
    done = compare(
        old, [row(library="cudnn", time_us=900), {**STEADY, "time_us": 800}, row(time_us=200, recipe="thin")]
    )
    assert re.findall(r"^  (\w+) .* convkit default: (.*)", done.out, re.MULTILINE) == [
        ("steady", "100.0 us -> 800.0 us (+700.0%, noise 2.0%)"),
        ("layer", "100.0 us -> 200.0 us (+100.0%, noise 2.0%); wide -> thin"),
    ]
    assert re.findall(r"geometric mean (\S+)", done.out) == ["4.000", "9.000"]
    assert "2 regressions" in done.out


def test_every_part_of_the_key_tells_rows_apart(compare):
    parts = dict(n=2, c=4, k=4, groups=2, input="9x8", filter="3x1", stride=2, pad=0, pad_end=0, dilation=2)
    parts |= dict(op="backward_data", type="f32", layout="nchw", fuse="bias", algorithm="tuned")
    rows = [row()] + [row(**{name: value}) for name, value in parts.items()]
    assert counts(compare(rows, rows[::-1])) == "16 unchanged"


@pytest.mark.parametrize("new", [row(k=16), row(library="cudnn")])
def test_nothing_in_common_is_no_success(compare, new):
    done = compare([row(status="unsupported"), row(library="cudnn")], [row(status="unsupported"), new])
    assert done.status == 1
    assert "nothing could be compared" in done.err


def test_forced_kernels_are_compared_one_by_one(compare):
    old = [row(recipe="a/one"), row(recipe="two", time_us=300), row(recipe="three")]
    done = compare(old, [row(recipe="two", time_us=400), row(recipe="b/one/fixed")])
    assert counts(done) == "1 vanished, 1 slower, 1 unchanged"
    assert "with two: 300.0 us -> 400.0 us" in done.out


def test_repeats_count_as_their_median_whichever_kernel_won(compare):
    runs = [results(row(time_us=time, recipe=kernel)) for time, kernel in ((500, "a"), (90, "b"), (101, "c"))]
    done = compare([row()], "".join(runs))
    assert (counts(done), done.status) == ("1 unchanged", 0)
    assert "geometric mean 1.010" in done.out
    assert counts(compare([row()], "".join(runs) + results(row(status="wrong")))) == "1 broken"


def test_devices(compare):
    assert "devices differ" in compare([row()], results(row(), device="cuda:0 (Model B, 80 GB)")).out
    assert "devices differ" not in compare([row()], results(row(), device="cuda:1 (Model A, 80 GB)")).out
    assert "devices differ" in compare([row()], [row(device="cpu:avx2")]).out
    done = compare([row(), row(device="cpu:avx2", time_us=900)], [row(device="cpu:avx2", time_us=900)])
    assert counts(done) == "1 vanished, 1 unchanged"
    assert "on cuda: 100.0 us -> absent" in done.out


SLOWER = row(time_us="150.5")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + results(SLOWER, lineterminator="\r\n"),
        results(SLOWER, lineterminator="\r", delimiter="\t"),
        results(row(time_us="150,5", spread="1,0 %"), delimiter=";"),
        results(row(time_us="1,505E+02", spread="0,01"), quoting=csv.QUOTE_ALL),
        results(SLOWER, columns=[name.upper() for name in reversed(COLUMNS)]),
        "Nightly run\n,,,\n" + results(SLOWER).replace("results 1", "results 1,,,") + ",,,\n\n",
        results(SLOWER).replace("wide,\n", "wide\n"),
        results(SLOWER).rstrip("\n"),
    ],
    ids=range(8),
)
def test_a_spreadsheet_changes_nothing(compare, text):
    assert compare([row()], text) == compare([row()], [SLOWER])


@pytest.mark.parametrize("rest", ["", results(row(n=2))], ids=["alone", "joined"])
@pytest.mark.parametrize("cut", ["ok,1", '"half a'])
def test_a_row_that_was_cut_off_is_missing(compare, cut, rest):
    text = results(STEADY, row(note="half a note, quoted"))
    done = compare([STEADY, row()], text[: text.rindex(cut) + len(cut)] + rest)
    assert (counts(done), done.status) == ("1 vanished, " + "1 new, " * bool(rest) + "1 unchanged", 1)
    assert "new.csv:5: note: ignoring a row that was cut off" in done.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (results(row()).replace("results 1", "results 12"), "new.csv:1: the format is 'convkit-results 12'"),
        (results(row(time_us="fast")), "new.csv:4: time_us: 'fast'"),
        (results(row(time_us="nan")), "new.csv:4: time_us: 'nan'"),
        (results(row(time_us="0")), "new.csv:4: time_us: '0'"),
        (results(row(time_us="1,234.5")), "thousands"),
        (results(row(time_us="1,234")), "ambiguous"),
        (results(row(status="fine")), "new.csv:4: unknown status 'fine'"),
        (results(row(type="")), "new.csv:4: type is missing"),
        (results(row(input="wide")), "new.csv:4: input"),
        (results(row()) + "layer,1,8\n", "new.csv:5: 23 fields expected, 3 found"),
        (results(row(), columns=COLUMNS[:11]), "new.csv:3: the header lacks column op"),
        (results(row()).encode("utf-16-le").decode(), "not UTF-8"),
        (results(), "no result rows"),
        ("", "no header"),
    ],
    ids=range(14),
)
def test_bad_input_is_named(compare, text, cause):
    done = compare([row()], text)
    assert (done.status, done.out) == (2, "")
    assert cause in done.err


def test_bad_arguments(tmp_path):
    for arguments, cause in (
        ([], "needs two"),
        (["a", "b", "c"], "needs two"),
        ([tmp_path, tmp_path], "no .csv file"),
        ([tmp_path / "a=1.csv", "-"], "a=1.csv: cannot open"),
    ):
        done = convkit("compare", *arguments)
        assert done.status == 2
        assert cause in done.err


def test_real_results(compare):
    def real(command, *arguments, **keywords):
        return on_cpu(command, SMALL, "--op", "all", *arguments, "-o", "-", **keywords).out

    timed, checked, kernels = real("bench"), real("verify"), real("verify", "--kernel", "all")
    assert "geometric mean 1.000 of 3" in compare(timed, timed).out
    assert "compared by status: 3" in compare(timed, checked).out
    assert counts(compare(kernels, kernels)) == f"{kernels.count(',convkit,')} unchanged"
    done = compare(checked, real("verify", env=with_fault("wrong")))
    assert (counts(done), done.status) == ("3 broken", 1)
