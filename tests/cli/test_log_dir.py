"""--log-dir and --suffix."""

import os
import pty
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from command import CONVKIT, SMALL, convkit, on_cpu, read_rows, with_fault

CASES = "name,n,c,k,input,filter\nline,1,4,4,9,3\nplane,1,4,4,6x6,3\ncube,1,2,2,4x4x4,3\nsheet,1,4,8,6x6,1\n"


def only_folder(parent):
    (folder,) = parent.iterdir()
    return folder


def files_in(folder):
    return sorted(path.name for path in folder.iterdir())


def names_in(path):
    return [row["name"] for row in read_rows(path.read_text())]


def test_the_folder_is_named_by_date_commit_device_and_suffix(tmp_path):
    parent = tmp_path / "not yet" / "there"
    done = on_cpu("BENCH", SMALL, "--device", "cpu:portable", "--log-dir", parent, "--suffix", "new driver")
    folder = only_folder(parent)
    commit = re.search(r"commit (.*)\)", convkit("--version").out)[1]
    assert done.status == 0
    assert re.fullmatch(rf"\d{{4}}-\d\d-\d\d_{commit}_cpu-portable(-[A-Za-z0-9]+)+_new driver", folder.name)
    assert files_in(folder) == ["bench-2d.csv", "bench-2d.log"]
    assert (folder / "bench-2d.log").read_text() == done.out
    assert str(folder) in done.out


def test_each_rank_has_its_own_lines_and_all_that_is_common(tmp_path):
    arguments = ["--rank", "1,2", "--log-dir", tmp_path / "logs", "-o", tmp_path / "all.csv"]
    done = on_cpu("verify", "-", *arguments, stdin=CASES + "bad,1,0,4,9,3\n", env=with_fault("wrong"))
    folder = only_folder(tmp_path / "logs")
    assert done.status == 2
    assert files_in(folder) == ["verify-1d.csv", "verify-1d.log", "verify-2d.csv", "verify-2d.log"]
    assert names_in(tmp_path / "all.csv") == ["line", "plane", "sheet"]
    for rank, names in (1, ["line"]), (2, ["plane", "sheet"]):
        log = (folder / f"verify-{rank}d.log").read_text()
        assert names_in(folder / f"verify-{rank}d.csv") == names
        assert re.findall(r"^(\w+) .* wrong: ", log.replace("convkit: ", "convkit:"), re.MULTILINE) == names
        assert re.findall(r"^convkit: (\w+): convkit default wrong", log, re.MULTILINE) == names
        for common in "<stdin>:6: ", " on cpu", "forward f32 nhwc default\ncase ", "0 ok, 0 unsupported, 3 wrong":
            assert common in log


def test_rows_on_standard_output_stay_apart_from_notices(tmp_path):
    done = on_cpu("verify", SMALL, "--log-dir", tmp_path, "-o", "-")
    assert done.rows == read_rows((only_folder(tmp_path) / "verify-2d.csv").read_text())
    assert done.column("status") == ["ok"]


def test_progress_reaches_the_terminal_but_not_the_log(tmp_path):
    screen, terminal = pty.openpty()
    command = [CONVKIT, "verify", SMALL, "--device", "cpu", "--threads", "1", "--log-dir", tmp_path]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, check=True)
    assert b"[1/1]" in os.read(screen, 4096)
    assert (only_folder(tmp_path) / "verify-2d.log").read_bytes() == done.stdout
    os.close(screen)
    os.close(terminal)


def test_a_later_run_overwrites_nothing(tmp_path):
    on_cpu("verify", "name=first," + SMALL, "--log-dir", tmp_path)
    folder = only_folder(tmp_path)
    (folder / "verify-2d.log").unlink()
    on_cpu("verify", "name=second," + SMALL, "--log-dir", tmp_path)
    assert files_in(folder) == ["verify-2d-run2.csv", "verify-2d-run2.log", "verify-2d.csv"]
    assert names_in(folder / "verify-2d.csv") + names_in(folder / "verify-2d-run2.csv") == ["first", "second"]


def test_shards_and_repeats_at_once_share_a_folder_that_compare_reads(tmp_path):
    def shard(index):
        return on_cpu("verify", "-", "--shard", f"{index}/2", "--log-dir", tmp_path / "logs", stdin=CASES).status

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(shard, [1, 2, 1, 2])) == [0] * 4
    folder = only_folder(tmp_path / "logs")
    assert names_in(folder / "verify-2d-shard2of2-run2.csv") == ["plane", "sheet"]
    on_cpu("verify", "-", "-o", tmp_path / "whole.csv", stdin=CASES)
    done = convkit("compare", tmp_path / "whole.csv", folder)
    assert done.status == 0
    assert ", 8 rows" in done.out
    assert "convkit: 4 unchanged\n" in done.out


@pytest.mark.parametrize(
    ("folder", "suffix", "cause"), [("kept.csv/logs", "a", "Not a directory"), ("logs", "a" * 300, "too long")]
)
def test_a_folder_that_cannot_be_made_stops_the_run_before_it_starts(tmp_path, folder, suffix, cause):
    kept = tmp_path / "kept.csv"
    kept.write_text("older results")
    done = on_cpu("bench", SMALL, "--log-dir", tmp_path / folder, "--suffix", suffix, "-o", kept)
    assert (done.status, done.out, kept.read_text()) == (2, "", "older results")
    assert f"--log-dir: cannot write in {tmp_path / folder}" in done.err
    assert cause in done.err


def test_a_suffix_needs_a_folder():
    done = on_cpu("bench", SMALL, "--suffix", "nightly")
    assert (done.status, done.out) == (2, "")
    assert "needs --log-dir" in done.err
