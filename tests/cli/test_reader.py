import csv
import re
from pathlib import Path

import pytest
from command import HEADER, ROOT, SMALL, convkit, on_cpu

PLAIN = f"{HEADER}\nstem,2,3,64,1,224x224,7x7,2,3,,1\nline,1,8,16,4,100,5,1,4,0,2\n"
FILLED = f"{HEADER}\nstem,2,3,64,1,224x224,7x7,2x2,3x3,3x3,1x1\nline,1,8,16,4,100,5,1,4,0,2\n"
SHORT = "name,n,c,k,input,filter\n"


def cases(text, *arguments):
    return convkit("cases", "-", *arguments, stdin=text)


def each_line(change):
    return "".join(change(line) + "\n" for line in PLAIN.splitlines())


SAME_CASES = {
    "plain": PLAIN,
    "byte order mark": "\ufeff" + PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.rstrip(),
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "spaces": PLAIN.replace(",", " , ").replace("x", " x "),
    "no-break spaces": PLAIN.replace(",", "\u00a0,\u00a0"),
    "quotes": each_line(lambda line: ",".join(f'"{field}"' for field in line.split(","))),
    "capitals": PLAIN.replace(HEADER, HEADER.upper().replace("_", " ")).replace("x", "X"),
    "times sign": PLAIN.replace("x", "\u00d7"),
    "data frame numbers": PLAIN.replace(",64,", ",64.0,"),
    "reversed columns": each_line(lambda line: ",".join(reversed(line.split(",")))),
    "extra column": each_line(lambda line: line + ',"two\nlines, ""quoted"""'),
    "empty columns": each_line(lambda line: f",# shifted\n,{line},,"),
    "empty rows": each_line(lambda line: f'\n,,,\n  \n"",""\n{line}'),
    "comments": each_line(lambda line: f'# an odd " quote\n"# a, b",,,\n{line}'),
    "title": "Layers, second try\nsep=,\n" + PLAIN,
    "long title": "words\n" * 1000 + PLAIN,
    "joined files": PLAIN.replace("line,", f"\ufeff{HEADER}\nline,"),
}


@pytest.mark.parametrize("form", SAME_CASES)
def test_forms_of_one_file(form):
    result = cases(SAME_CASES[form])
    assert (result.status, result.out) == (0, FILLED)


REFUSED = {
    "no header": ("a,1,8,8,8x8,3x3\n", "a header such as n,c,k"),
    "case above the header": ("a,1,8,8,8x8,3x3\n" + PLAIN, "<stdin>:1: this looks like a case"),
    "missing column": ("n,c,k,input\n1,1,1,1\n", "<stdin>:1: the header lacks column filter"),
    "repeated column": ("n,c,k,input,filter,K\n", "column k twice"),
    "misspelt column": ("n,c,k,input,filter,padding\n1,1,1,4,1,1\n", "'padding'; did you mean 'pad'"),
    "empty field": (SHORT + "a,1,,8,8,3\n", "<stdin>:2: c is missing"),
    "too many fields": (SHORT + "a,1,8,8,8,8,3\n", "6 fields expected, 7 found"),
    "error cell": (SHORT + ",#REF!,8,8,8,3\n", "n: '#REF!' is not a whole number"),
    "thousands": (SHORT + 'a,1,"1,000",8,8,3\n', "c: '1,000' is not a whole number"),
    "axes in a count": (SHORT + "a,1x1,8,8,8,3\n", "n: '1x1' is not a whole number"),
    "open quote": (SHORT + '"a,1,8,8,8,3\n', "<stdin>:2: field 1 opens a quote"),
    "quoted hash": (SHORT + '"#1",1,8,8,8,3\n', "a comment or a name"),
    "unknown type": ("n,c,k,input,filter,type\n1,1,1,1,1,f8\n", "unknown type 'f8'; valid: f64, f32"),
    "unknown epilogue": ("n,c,k,input,filter,fuse\n1,1,1,1,1,tanh\n", "fuse: unknown word 'tanh'"),
    "utf-16": (PLAIN.encode("utf-16"), "save it as CSV in UTF-8"),
    "latin-1": ((SHORT + "caf\u00e9,1,8,8,8,3\n").encode("latin-1"), "<stdin>:2: name is not UTF-8"),
    "long name": (SHORT + "a" * 256 + ",1,8,8,8,3\n", "the limit is 255"),
    "long line": (SHORT + "a" * 65537, "<stdin>:2: the row passes the limit of 1024 fields or 65536 bytes"),
    "many fields": (SHORT + "1," * 1024, "limit of 1024 fields"),
    "many cases": (SHORT + "a,1,1,1,1,1\n" * 100001, "limit of 100000 cases"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_refusal_names_its_cause(fault):
    text, cause = REFUSED[fault]
    result = cases(text)
    assert result.status == 2
    assert cause in result.err


# What the comment above each row of invalid.csv asks for.
INVALID = {
    "negative_batch": [r"\bn\b", "at least 1"],
    "zero_channels": [r"\bc\b", "at least 1"],
    "zero_groups": ["groups", "at least 1"],
    "c_not_divisible": [r"\bc \(10\)", "divisible", r"groups \(4\)"],
    "k_not_divisible": [r"\bk \(6\)", "divisible", r"groups \(4\)"],
    "zero_input_axis": ["input", "axis 2", r"\b0\b"],
    "zero_filter_axis": ["filter", "axis 1", r"\b0\b"],
    "zero_stride": ["stride", "axis 2", r"\b0\b"],
    "zero_dilation": ["dilation", "starts at 1"],
    "negative_pad": [r"\bpad\b", "negative"],
    "negative_pad_end": ["pad_end", "axis 2", "negative"],
    "filter_over_input_stride2": [r"filter extent \(5\)", r"padded input \(4\)"],
    "dilated_filter_over_input": [r"dilated filter extent \(11\)", r"padded input \(10\)"],
    "filter_rank_mismatch": ["filter has 3 axes but input has 2"],
    "stride_rank_mismatch": ["stride has 2 values but input has 3 axes"],
    "four_spatial_axes": ["input has 4 axes", "1 to 3"],
    "element_count_overflow": ["input", "too large"],
    "extent_overflow": ["dilat", "too large"],
    "number_out_of_range": [r"\bn\b", "out of range"],
    "fractional_stride": ["stride", r"1\.5", "not a whole number"],
    "dangling_axis_separator": ["input", "'8x'", "malformed"],
    "too_few_fields": ["11 fields expected, 8 found"],
}
INVALID_LINES = Path(__file__).with_name("invalid.csv").read_text().splitlines()
INVALID_ROWS = [line for line in INVALID_LINES if not line.startswith("#") and line != HEADER]


@pytest.mark.parametrize("row", INVALID_ROWS, ids=lambda row: row.split(",")[0])
def test_invalid_row(row):
    result = cases(f"{HEADER}\n{row}\n")
    assert (result.status, result.out) == (2, "")
    (line,) = result.err.splitlines()
    assert line.startswith("convkit: <stdin>:2: ")
    for pattern in INVALID[row.split(",")[0]]:
        assert re.search(pattern, line.removeprefix("convkit: <stdin>:2: "))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_good_rows_survive_bad_ones(tmp_path, end):
    path = tmp_path / "mixed.csv"
    lines = ["n,c,k,input,filter,note", '1,1,1,1,1,"two', 'lines"', '1,1,1,1,1,"open', "0,1,1,1,1,", '2,1,1,1,1,"x"']
    path.write_bytes(end.join(lines).encode())
    result = convkit("cases", path)
    assert (result.status, result.column("n")) == (2, ["1", "2"])
    assert re.findall(r"mixed.csv:(\d+): (?!note)", result.err) == ["4", "5"]
    assert "ignoring columns 'note'" in result.err


def test_inline_case_gets_a_name_and_defaults():
    result = convkit("cases", "N=2, c=8,k=4,groups=2,input=9X7,filter=3,stride=2x1,pad=1,pad_end=0,dilation=2")
    assert result.out == f"{HEADER}\nn2c8k4g2i9x7f3x3s2x1p1e0d2,2,8,4,2,9x7,3x3,2x1,1x1,0x0,2x2\n"


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        (SMALL + ",padding=1", "'padding' is not a field"),
        (SMALL + ",n=2", "n is given twice"),
        (SMALL + ",1", "axes are joined by x"),
        ("n=1,c=1,k=1,input=4", "filter is missing"),
        ("absent.csv", "absent.csv: cannot open: No such file"),
        (ROOT / "cases", "Is a directory"),
    ],
)
def test_bad_argument(argument, cause):
    result = convkit("cases", argument)
    assert result.status == 2
    assert cause in result.err


@pytest.mark.parametrize("path", sorted((ROOT / "cases").glob("*.csv")), ids=lambda path: path.name)
def test_shipped_list_reads_back(path):
    first = convkit("cases", path)
    assert (first.status, first.err) == (0, "")
    assert len(first.rows) == sum(not line.startswith("#") for line in path.read_text().splitlines()) - 1
    assert cases(first.out).out == first.out


def test_op_type_and_layout_are_kept():
    first = cases("n,c,k,input,filter,layout,type\n1,1,1,1,1,NCHW,fp16/fp16/F32\n1,1,1,1,1,,\n")
    assert [(row["op"], row["type"], row["layout"]) for row in first.rows] == [("", "f16/f16/f32", "nchw"), ("",) * 3]
    assert cases(first.out).out == first.out


@pytest.mark.parametrize(
    ("field", "written"),
    [
        ("=1+1", "'=1+1"),
        ("-x", "'-x"),
        ("'@x", "'@x"),
        ("''+x", "''+x"),
        ("'#1", "'#1"),
        ("'plain", "'plain"),
        ('"a,""b"";c"', 'a,"b";c'),
        ('"a\nb\x1b[2J\u009b"', r"a\x0ab\x1b[2J\xc2\x9b"),
        ("a; =1", r"a; \x3d1"),
        ("\u5377\u79ef", "\u5377\u79ef"),
    ],
)
def test_names_are_written_safely(field, written):
    first = cases(f"{SHORT}{field},1,1,1,1,1\n")
    assert first.column("name") == [written]
    assert cases(first.out).out == first.out


def test_messages_hold_no_control_characters():
    assert r"'\x1b[2J'" in cases(SHORT + "a,\x1b[2J,1,1,1,1\n").err


def test_large_file_is_refused_unread(tmp_path):
    with open(tmp_path / "sparse.log", "wb") as file:
        file.truncate(2**30 + 1)
    result = convkit("cases", file.name)
    assert result.status == 2
    assert "limit of 1024 MiB" in result.err


def test_fuse_is_printed_only_if_a_case_has_it():
    assert convkit("cases", SMALL + ",fuse=none").out.startswith(HEADER + "\n")
    first = convkit("cases", SMALL + ",fuse=ReLU+bias", SMALL)
    assert first.column("fuse") == ["bias+relu", "none"]
    assert cases(first.out).out == first.out


@pytest.mark.parametrize(
    ("options", "fused"),
    [
        ([], ["bias+relu"]),
        (["--fuse", "gelu"], ["gelu"]),
        (["--per-sample-filter"], ["bias+relu+per_sample_filter"]),
        (["--op", "all"], ["bias+relu", "none", "none"]),
    ],
)
def test_options_override_a_cases_epilogue(options, fused):
    result = on_cpu("verify", SMALL + ",fuse=bias+relu", *options, "-o", "-")
    assert (result.status, result.column("fuse")) == (0, fused)


def test_joined_results_of_shards_replay_as_one_list():
    listed = [f"{SMALL},name=a,fuse=bias", f"{SMALL},name=b,fuse=bias", f"{SMALL},name=a"]
    shards = [on_cpu("verify", *listed, "--algo", "default,direct", "--shard", f"{i}/2", "-o", "-") for i in (1, 2)]
    result = on_cpu("verify", "-", "-o", "-", stdin="".join(shard.out for shard in shards * 2))
    assert (result.status, result.columns("name", "fuse")) == (0, [("a", "bias"), ("a", "none"), ("b", "bias")])


@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_of_a_results_file_is_a_formula(separator):
    glob = '=1, +2;\t-3;"@4",\n=5; =6'
    result = on_cpu("verify", SMALL + ",name= \t=1;@2", "--kernel", glob, "-o", "-")
    cells = [cell for row in csv.reader(result.out.splitlines(), delimiter=separator) for cell in row]
    assert len(result.rows) >= 1
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == []
