"""Runs the built command. CONVKIT names it; by default it is the one in build/."""

import csv
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CONVKIT = os.environ.get("CONVKIT", str(ROOT / "build/bin/convkit"))
HEADER = "name,n,c,k,groups,input,filter,stride,pad,pad_end,dilation"
OPS = ["forward", "backward_data", "backward_filter"]
TYPES = ["f64", "f32", "tf32", "f16", "bf16", "i8", "u8", "i32"]
LAYOUTS = ["nhwc", "nchw", "nchw_vect_c4", "nchw_vect_c32", "gnhwc"]
FAMILIES = ["implicit_gemm", "direct", "precomp_gemm", "gemm", "fft", "fft_tiling", "winograd", "winograd_nonfused"]
SMALL = "n=1,c=8,k=8,input=8x8,filter=3x3,pad=1"
TOO_LARGE = "name=vast,n=65536,c=64,k=64,input=4096x4096,filter=1"


def read_rows(text):
    return list(csv.DictReader(line for line in text.splitlines() if not line.startswith("#")))


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return read_rows(self.out)

    def column(self, name):
        return [row[name] for row in self.rows]

    def columns(self, *names):
        return [tuple(row[name] for name in names) for row in self.rows]


def run(program, *arguments, stdin="", env=None):
    done = subprocess.run(
        [program, *map(str, arguments)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        env={**os.environ, "OMP_NUM_THREADS": "1", **(env or {})},
        timeout=120,
    )
    return Result(done.returncode, done.stdout.decode(), done.stderr.decode())


def convkit(*arguments, **keywords):
    return run(CONVKIT, *arguments, **keywords)


def benchmark(*arguments, **keywords):
    """On the CPU, unless the arguments name a device."""
    return run(Path(CONVKIT).with_name("benchmark"), "--device", "cpu", *arguments, **keywords)


def on_cpu(command, *arguments, **keywords):
    """Without a peer, unless the arguments name one."""
    return convkit(command, "--device", "cpu", "--peer", "none", "--repeats", 1, *arguments, **keywords)


def figure(label, text):
    return float(re.search(rf"{label} ([\d.]+)", text)[1])


needs_onednn = pytest.mark.skipif(
    not re.search(r"^onednn +\d", convkit("info").out, re.MULTILINE), reason="oneDNN is missing; run `make peers`"
)


def with_fault(name):
    """The environment that preloads faults.c."""
    module = os.environ.get("CONVKIT_FAULTS", str(ROOT / "build/tests/lib/libcli_faults.so"))
    return {"LD_PRELOAD": module, "FAULT": name, "ASAN_OPTIONS": "verify_asan_link_order=0"}
