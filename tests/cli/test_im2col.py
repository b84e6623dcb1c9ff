import re
import statistics

import pytest
from command import SMALL, convkit, figure, needs_onednn, on_cpu, read_rows, with_fault

GROUPED = "n=2,c=6,groups=2,input=9x7,filter=3x2,stride=2x1,pad=1x0"  # without a k
MATRIX_ELEMENTS = 2 * (5 * 6) * (3 * 2) * 6


def with_copy(*arguments):
    return convkit("bench", "--device", "cpu", "--repeats", 1, *arguments)


@pytest.mark.parametrize("op", ["im2col", "col2im"])
def test_both_sides_count_the_matrix_twice(op):
    result = with_copy(GROUPED, "--op", op, "--type", "f16", "-o", "-")
    assert result.status == 0
    assert result.columns("library", "status", "tflops") == [("convkit", "ok", ""), ("copy", "ok", "")]
    for row in result.rows:
        assert float(row["gb_per_s"]) * float(row["time_us"]) * 1e3 == pytest.approx(4 * MATRIX_ELEMENTS, rel=1e-4)
    assert "# peer: copy\n" in result.out


def test_table_and_summary_show_the_ratio_to_the_copy(tmp_path):
    large = [f"name=large{c},n=1,c={c},input=64x64,filter=3x3,pad=1" for c in (34, 40)]  # 10.03 and 11.8 MB
    just_under = "name=under,n=1,c=33,input=64x64,filter=3x3,pad=1"
    result = with_copy(*large, just_under, "--op", "im2col", "-o", tmp_path / "rows.csv")
    rates = [float(row["gb_per_s"]) for row in read_rows((tmp_path / "rows.csv").read_text())]
    ratios = [ours / copy for ours, copy in zip(rates[::2], rates[1::2], strict=True)]
    shown = re.search(r"^under .* 3x3 +\S+ +(\S+) +(\S+) +(\S+) +(\S+)", result.out, re.MULTILINE).groups()
    assert list(map(float, shown)) == pytest.approx([9.73, *rates[4:], ratios[2]], rel=0.01, abs=1e-3)
    assert figure("a copy: geometric mean", result.out) == pytest.approx(statistics.geometric_mean(ratios), abs=1e-3)
    over = result.out.split("on the 2 cases of over 10 MB:")[1]
    expected = [statistics.geometric_mean(ratios[:2]), min(ratios[:2])]
    assert [figure("mean", over), figure("worst", over)] == pytest.approx(expected, abs=1e-3)


def test_layouts_of_the_image_and_the_matrix():
    result = on_cpu("verify", GROUPED, "--op", "col2im", "--layout", "gnhwc/nhwc/nchw,nchw4,nhwc/nhwc/nchw4", "-o", "-")
    assert result.status == 0
    assert result.columns("layout", "status") == [
        ("gnhwc/nhwc/nchw", "ok"),
        ("nchw_vect_c4/nchw_vect_c4/nchw", "ok"),
        ("nhwc/nhwc/nchw_vect_c4", "unsupported"),
    ]


def test_k_is_needed_only_by_convolutions():
    assert on_cpu("verify", GROUPED + ",k=3,op=im2col").status == 0
    mixed = on_cpu("verify", GROUPED, "--op", "im2col,forward")
    assert (mixed.status, "k is missing" in mixed.err) == (2, True)


@pytest.mark.parametrize("op", ["im2col", "col2im"])
def test_wrong_result_is_caught(op):
    result = on_cpu("bench", GROUPED, "--op", op, "-o", "-", env=with_fault("wrong"))
    assert (result.status, result.columns("status", "time_us")) == (1, [("wrong", "")])


@needs_onednn
def test_each_operation_meets_its_own_peer():
    result = with_copy(SMALL, "--op", "im2col,forward", "-o", "-")
    assert result.column("library") == ["convkit", "copy", "convkit", "onednn"]
