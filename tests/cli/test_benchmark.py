"""The drop-in for cudnn-benchmark. cudnn-benchmark-header.txt is the header that the original writes."""

import re
import shlex
from pathlib import Path

import pytest
from command import benchmark, convkit, needs_onednn, on_cpu, with_fault

HEADER = Path(__file__).with_name("cudnn-benchmark-header.txt").read_text()
TITLES = HEADER.rstrip("\n").split("\t")
FIELDS, ALGORITHMS = TITLES[3:20], TITLES[20::2]
FORMATS = ["NCHW", "NHWC", "NCHW_VECT_C"]

# No two neighbouring fields are equal, so a swap shows.
UNEVEN = "11\t7\t6\t2\t10\t5\t3\t2\t0\t2\t1\t6\t5\t4\t3\t2\t1\n"
SQUARE = "8\t8\t8\t2\t8\t3\t3\t1\t1\t1\t1\t8\t8\n"
SQUARE_CASE = "n=2,c=8,k=8,input=8x8,filter=3x3,pad=1"
PLAIN = "//" + "\t".join(FIELDS) + "\n" + UNEVEN + SQUARE
CASE_CELLS = [UNEVEN.split(), [*SQUARE.split(), "1", "1", "1", "1"]]

COLUMNS = {
    "forward": "gemm implicit_gemm precomp_gemm direct fft fft_tiling winograd winograd_nonfused",
    "backward_filter": "implicit_gemm_atomic implicit_gemm precomp_gemm_atomic fft fft_tiling",
    "backward_data": "gemm implicit_gemm fft fft_tiling winograd winograd_nonfused",
}


def table(arguments, cases=SQUARE, **keywords):
    return benchmark("-", "-", *arguments.split(), stdin=cases, **keywords)


def rows(result):
    lines = result.out.splitlines()[1:]
    assert all(line.endswith("\t") for line in lines)
    return [line[:-1].split("\t") for line in lines]


@pytest.mark.parametrize("arguments", ["fp32 0 1 1 NCHW NCHW NCHW", "fp32 0 1 NCHW NCHW NCHW"])
def test_all_19_run_on_a_3x3_layer_in_either_call(arguments):
    result = table(arguments)
    assert result.status == 0
    assert result.out.startswith(HEADER)
    (row,) = rows(result)
    assert (len(row), row[:20]) == (58, ["NCHW"] * 3 + CASE_CELLS[1])
    assert all(float(time) > 0 and time == f"{float(time):g}" for time in row[20::2])
    assert all(size.isdigit() for size in row[21::2])


def test_mode_0_has_the_workspaces_of_mode_1_and_runs_nothing():
    sizes = table("fp32 1 0 0", PLAIN, env=with_fault("failed"))
    assert sizes.status == 0
    titles = [*TITLES[:21], *(f"{title} WORKSPACE" for title in ALGORITHMS[1:])]
    assert sizes.out.splitlines()[0] == "\t".join(titles)
    timed = rows(table("fp32 1 1 1", PLAIN))
    assert rows(sizes) == [row[:20] + [size or "n/a" for size in row[21::2]] for row in timed]
    assert [row[:20] for row in timed] == [[name] * 3 + cells for cells in CASE_CELLS for name in FORMATS]
    assert all(
        (time == "n/a") == (size == "") for row in timed for time, size in zip(row[20::2], row[21::2], strict=True)
    )


@pytest.mark.parametrize(
    ("arguments", "kind", "layout"),
    [
        ("fp32 0 0 1 NHWC NCHW NCHW_VECT_C", "f32", "nhwc/nchw_vect_c4/nchw"),
        ("FP64 0 0 1 nchw nhwc nhwc", "f64", "nchw/nhwc/nhwc"),
        ("uint8x32 0 0 1 NCHW_VECT_C NHWC NCHW", "u8/u8/u8", "nchw_vect_c32/nchw/nhwc"),
    ],
)
def test_columns_are_the_documented_families(arguments, kind, layout):
    expected = []
    for op, families in COLUMNS.items():
        options = ["--op", op, "--algo", families.replace(" ", ","), "--type", kind, "--layout", layout]
        expected += on_cpu("bench", SQUARE_CASE, *options, "-o", "-").column("workspace_bytes")
    (row,) = rows(table(arguments))
    assert row[:3] == arguments.upper().split()[-3:]
    assert row[20:] == [size or "n/a" for size in expected]


@pytest.mark.parametrize("kind", ["fp16", "fp64", "int8", "uint8", "int32", "int8x4", "uint8x4", "int8x32", "uint8x32"])
def test_every_type_has_a_row_in_every_format(kind):
    result = table(f"{kind} 1 1")
    assert (result.status, [row[0] for row in rows(result)]) == (0, FORMATS)
    running = 4 if "int" in kind else 19
    for row in rows(result):
        assert all(float(time) > 0 for time in row[20::2][:running])
        assert row[20 + 2 * running :] == ["n/a", ""] * (19 - running)


def test_each_run_appends_a_header_and_its_rows(tmp_path):
    cases, output = tmp_path / "cases.txt", tmp_path / "out.csv"
    cases.write_text(PLAIN)
    for _ in range(2):
        result = benchmark(cases, output, "int32", 0, 1, "NHWC", "NHWC", "NHWC")
        assert (result.status, result.err) == (0, "")
        assert " on cpu:" in result.out
    assert [line == HEADER for line in output.read_text().splitlines(keepends=True)] == [True, False, False] * 2


@pytest.mark.parametrize("fault", ["wrong", "failed"])
def test_fault_is_a_dash_with_the_size_and_can_be_repeated(fault):
    result = table("fp32 0 1 1 NCHW NCHW NCHW", env=with_fault(fault))
    (row,), (sizes,) = rows(result), rows(table("fp32 0 0 1 NCHW NCHW NCHW"))
    assert (result.status, row[20::2], row[21::2]) == (1, ["-"] * 19, sizes[20:])
    repeat = shlex.split(re.search("repeat with: convkit (.*)", result.err)[1])
    assert convkit(*repeat, "-o", "-", env=with_fault(fault)).column("status") == [fault]


def test_peers_table_takes_the_place_of_ours():
    def run(mode):
        return table(f"fp32 0 {mode} 1 NHWC NHWC NHWC --peer onednn", env=with_fault("namesakes"))

    result = run(1)
    (row,), (sizes,) = rows(result), rows(run(0))
    assert (result.status, result.out.startswith(HEADER)) == (1, True)
    cells = dict(zip(TITLES, row, strict=True))
    assert [title for title in ALGORITHMS if cells[title] == "n/a"] == ["FWD_GEMM", "FWD_DIRECT", "BWD_DATA_ALGO_0"]
    assert [title for title in ALGORITHMS if cells[title] == "-"] == [name for name in ALGORITHMS if "TILING" in name]
    assert sizes[20:] == [size or "n/a" for size in row[21::2]]
    assert all(int(size) % 2 == 1 for size in row[21::2] if size)


@needs_onednn
def test_peer_without_the_algorithms_is_refused():
    result = table("fp32 1 1 --peer onednn")
    assert (result.status, result.out, "only cudnn" in result.err) == (2, "", True)


def test_options_do_not_count_as_arguments():
    result = table("--threads 2 fp32 0 --tune 1 NHWC NHWC NHWC --workspace-limit 0")
    (row,) = rows(result)
    assert (result.status, set(row[21::2])) == (0, {"0", ""})
    assert "2 threads" in result.err


@pytest.mark.parametrize(
    ("arguments", "columns", "count"),
    [
        ("int8 1 0 1 NHWC", 39, 3),
        ("int8 1 1 NHWC NHWC", 58, 3),
        ("int8 7 0 1 NHWC NHWC NHWC", 39, 3),
        ("int8 0 0 1 NHWC NHWC NHWC more", 39, 1),
        ("int8 0 1 NHWC NHWC NHWC more still", 58, 1),
    ],
)
def test_surplus_arguments(arguments, columns, count):
    result = table(arguments)
    assert (result.status, [len(row) for row in rows(result)]) == (0, [columns] * count)
    assert ("ignoring the arguments from 'more'" in result.err) == ("more" in arguments)


def each_line(change):
    return "".join(change(line) + "\n" for line in PLAIN.splitlines())


SAME_CASES = {
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "byte order mark": "\ufeff" + PLAIN,
    "no last line end": PLAIN.rstrip(),
    "no header": UNEVEN + SQUARE,
    "aligned by spaces": each_line(lambda line: "".join(f"{field:>17}" for field in line.split())),
    "commas": PLAIN.replace("\t", ", "),
    "semicolons": PLAIN.replace("\t", ";"),
    "quotes": each_line(lambda line: ",".join(f'"{field}"' for field in line.split())),
    "empty lines": each_line(lambda line: f"\n \n\t\t\n,,\n{line}\t\t"),
    "title and bare header": "SSD 300, run 2\n" + PLAIN[2:].replace("\tS\t", "\tS(filter_W)\t"),
    "comments and remarks": f"# 1 2 3 4 5 6\n{UNEVEN[:-1]}// 7\n{SQUARE[:-1]}\tlayer 2\n",
    "a row switched off": f"{UNEVEN}\t{UNEVEN}{SQUARE}",
    "joined files": f"{UNEVEN}\ufeff{' '.join(FIELDS[:13])}\n{SQUARE}",
    "data frame numbers": PLAIN.replace("\t10\t", "\t10.0\t"),
}


@pytest.mark.parametrize("form", SAME_CASES)
def test_forms_of_one_file(form):
    result = table("int32 0 0 1 NHWC NHWC NHWC", SAME_CASES[form])
    assert (result.status, [row[3:20] for row in rows(result)]) == (0, CASE_CELLS)


def changed(field, text):
    cells = UNEVEN.split()
    cells[FIELDS.index(field)] = text
    return SQUARE + "\t".join(cells)


BAD_FILES = {
    "cases.txt:2: out_w is 7, but the input, filter, padding and stride give 6": changed("out_w", "7"),
    "cases.txt:2: out_h is 6": changed("out_h", "6"),
    "cases.txt:2: stride_h is 0": changed("stride_h", "0"),
    "cases.txt:2: pad_w is -1": changed("pad_w", "-1"),
    "cases.txt:2: C: '1,024' is not a whole number": changed("C", "1,024"),
    "cases.txt:2: W: '#REF!' is not a whole number": changed("W", "#REF!"),
    "cases.txt:2: N: the number in": changed("N", "9" * 20),
    "cases.txt:2: filter_stride_h is missing": changed("K", ""),
    "cases.txt:2: the row has more than 17 numbers": changed("filter_stride_h", "1 024"),
    "cases.txt:1: S is missing": "1 2 3 4 5\n",
    "cases.txt:1: column 1 is 'H', but must be W": PLAIN.replace("//W\tH", "H\tW"),
    "cases.txt:1: the line is longer": "1" * 70000,
    "no cases": "// nothing\n",
}
BAD_ARGUMENTS = {
    "fp8 1 1 1": "unknown type 'fp8'",
    "fp32 0 1 1 NCHW CHWN NCHW": "unknown format 'CHWN'",
    "fp32 1 1 1 NCHW NCHW": "unknown format '1'",
    "fp32 0 1 1": "IN_FORMAT is missing",
    "fp32 0 1 NCHW NCHW": "FILTER_FORMAT is missing",
    "fp32 true 1": "ALL_FORMATS: 'true'",
    "fp32 1 2 1": "MODE: '2'",
    "fp32 1 0": "REPEATS: '0'",
    "fp32 1": "Usage:",
    "fp32 1 0 1 --tune": "MODE 0 runs none",
    "fp32 1 1 --peer cudnn --tune": "--peer leaves out",
    "fp32 1 1 --algo fft": "benchmark does not take this option",
    "fp32 1 1 --bogus": "see benchmark --help",
}


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        *(pytest.param(text, "fp32 1 1 1", cause, id=cause) for cause, text in BAD_FILES.items()),
        *((SQUARE, arguments, cause) for arguments, cause in BAD_ARGUMENTS.items()),
        (None, "fp32 1 1 1", "cases.txt: cannot open"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, text, arguments, cause):
    cases, output = tmp_path / "cases.txt", tmp_path / "out.txt"
    if text:
        cases.write_text(text)
    result = benchmark(cases, output, *arguments.split())
    assert (result.status, result.out, output.exists()) == (2, "", False)
    assert cause in result.err


def test_output_errors(tmp_path):
    cases = tmp_path / "cases.txt"
    cases.write_text(SQUARE)
    for output, status, cause in [(cases, 2, "would overwrite a case file"), ("/dev/full", 1, "No space left")]:
        result = benchmark(cases, output, "fp32", 1, 0, 1)
        assert (result.status, result.err.count(cause)) == (status, 1)
    assert cases.read_text() == SQUARE


def test_help():
    result = benchmark("--help")
    assert (result.status, "--tune" in result.out, "--algo" in result.out) == (0, True, False)
