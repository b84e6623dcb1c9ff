"""Signals, a full disk, and a GPU whose driver, compiler, cache or context gives way."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from command import CONVKIT, HEADER, SMALL, convkit, read_rows, with_fault

TWIN = Path(CONVKIT).parents[1] / "tests/twin/lib"
QUICK = ["--peer", "none", "--repeats", "1", "--threads", "1"]
ON_TWIN = ["--device", "cuda", "--type", "f32", "--kernel", "stencil_1"]

needs_twin = pytest.mark.skipif(not (TWIN / "libcuda.so.1").exists(), reason="the host twin is not built")


def twin(cache=TWIN / "cache", **settings):
    named = {f"CONVKIT_TWIN_{name.upper()}": str(value) for name, value in {"sms": 2, **settings}.items()}
    return {"LD_LIBRARY_PATH": str(TWIN), "CONVKIT_CACHE_DIR": str(cache), **named}


def case_file(folder, count):
    path = folder / "cases.csv"
    path.write_text("\n".join([HEADER, *(f"case{i},1,2,2,1,9x9,3x3,1,1,1,1" for i in range(count))]))
    return path


def whole_rows(path):
    text = path.read_text()
    rows = read_rows(text)
    assert text.endswith("\n")
    assert [row["name"] for row in rows] == [f"case{i}" for i in range(len(rows))]
    assert all(row["note"] is not None for row in rows)
    return rows


def start(command, folder, prepare):
    arguments = [command, case_file(folder, 20000), "--device", "cpu", *QUICK, "-o", folder / "out.csv"]
    return subprocess.Popen(
        [CONVKIT, *arguments, "--log-dir", folder / "logs"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=prepare,
    )


def wait_for_rows(running, path):
    """Until there are more than now."""
    enough = max(2000, path.stat().st_size + 1000 if path.exists() else 0)
    while not path.exists() or path.stat().st_size < enough:
        assert running.poll() is None
        time.sleep(0.005)


@pytest.mark.parametrize("command, sent", [("bench", signal.SIGINT), ("verify", signal.SIGTERM)])
def test_a_signal_keeps_whole_rows(tmp_path, command, sent):
    with start(command, tmp_path, lambda: signal.signal(sent, signal.SIG_DFL)) as running:
        wait_for_rows(running, tmp_path / "out.csv")
        running.send_signal(sent)
        words = running.communicate(timeout=60)[1]
    assert running.returncode == -sent
    assert words == f"convkit: stopped by {sent.name}; the results written so far are kept\n"
    (kept,), (log,) = tmp_path.glob("logs/*/*.csv"), tmp_path.glob("logs/*/*.log")
    assert whole_rows(tmp_path / "out.csv") == whole_rows(kept) != []
    assert log.read_text().endswith(words)


def test_an_ignored_signal_stays_ignored(tmp_path):
    with start("verify", tmp_path, lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as running:
        wait_for_rows(running, tmp_path / "out.csv")
        running.send_signal(signal.SIGHUP)
        wait_for_rows(running, tmp_path / "out.csv")
        running.stderr.close()  # the message has nowhere to go, which changes nothing
        running.terminate()
    assert running.returncode == -signal.SIGTERM


def test_a_full_disk_keeps_whole_rows(tmp_path):
    with start("verify", tmp_path, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))) as running:
        words = running.communicate(timeout=60)[1]
    assert running.returncode == 1
    assert f"cannot write {tmp_path}/out.csv: File too large" in words
    for path in (tmp_path / "out.csv", *tmp_path.glob("logs/*/*.csv")):
        assert len(whole_rows(path)) > 5


@needs_twin
@pytest.mark.parametrize(
    "env, cause",
    [
        (twin(driver_version=11080), "the NVIDIA driver is for CUDA 11.8; update it to one for CUDA 12 or later"),
        (twin() | with_fault("no_nvrtc"), "NVRTC, which compiles the GPU kernels, was not found: run `make peers`"),
    ],
)
def test_a_gpu_that_cannot_be_used(env, cause):
    named, best = convkit("verify", SMALL, "--device", "cuda", env=env), convkit("verify", SMALL, env=env)
    assert named.status == 1 and f"cannot use cuda: {cause}" in named.err
    assert best.status == 0 and f"No GPU is used: {cause}" in best.out


@needs_twin
def test_a_cache_that_others_can_write_is_passed_over(tmp_path):
    kernels = tmp_path / "kernels"
    kernels.mkdir()
    kernels.chmod(0o777)
    cause = f"{kernels}/: other users can write to it"
    done = convkit("verify", case_file(tmp_path, 2), *ON_TWIN, env=twin(tmp_path))
    assert done.status == 0 and done.err.count(cause) == 1
    assert os.listdir(kernels) == []
    assert cause in convkit("info", env=twin(tmp_path)).out


@needs_twin
def test_a_lost_gpu_stops_the_run_with_one_message(tmp_path):
    env = twin(fatal_launch=20) | {"ASAN_OPTIONS": "detect_leaks=0"}  # a lost context frees nothing
    done = convkit("verify", case_file(tmp_path, 30), *ON_TWIN, "-o", tmp_path / "out.csv", env=env)
    *good, lost = whole_rows(tmp_path / "out.csv")
    assert done.status == 1 and {row["status"] for row in good} == {"ok"} and lost["status"] == "failed"
    (line,) = done.err.splitlines()
    assert f"{lost['name']}: the GPU was lost in convkit default, recipe direct/stencil_1" in line
    assert "illegal memory access" in line and "To go on" in line
