"""Contexts, plans and their cache."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import convkit
import numpy as np
import pytest
from convkit import _problem
from convkit._native import Context, Plan
from convkit._plans import MOST_PLANS, context, plan
from convkit._problem import Layout, Operation, Problem, Tensor, Type, describe_tensor
from loops import Loops, W, X, Y, channels_last
from numpy.testing import assert_allclose

PROBLEM = Problem(
    Operation.FORWARD, 2, 8, 16, 1, (6, 5), (2, 2), (1, 1), (1, 1), (0, 0), (0, 0), Tensor(0, Layout.NCHW)
)

# Large enough for several threads.
THREADED = """
x, w = numpy.ones((2, 32, 32, 32), "float32"), numpy.ones((32, 32, 1, 1), "float32")
def check():
    assert (convkit.conv(x, w) == 32).all()
check()
"""


def python(code, **variables):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | variables, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return done.stderr.decode()


def test_constants_are_the_headers():
    header = Path(__file__).parents[2] / "include/convkit.h"
    enums = ("Operation", "Type", "Layout", "Feature", "Activation", "Flag")
    members = [member for name in enums for member in getattr(_problem, name)]
    checks = "".join(f'_Static_assert(CVK_{member.name} == {member.value}, "");' for member in members)
    subprocess.run(["cc", "-fsyntax-only", "-include", header, "-xc", "-"], input=checks, text=True, check=True)
    assert convkit.__version__.split(".") == re.findall(r"#define CVK_VERSION_\w+ (\d+)", header.read_text())


def test_dense_layouts_are_named():
    for prefer in (Layout.NHWC, Layout.NCHW):
        assert describe_tensor(Type.F16, (1, 3, 4, 5), (7, 20, 5, 1), prefer).layout == Layout.NCHW
        assert describe_tensor(Type.F16, (2, 3, 1, 5), (15, 1, 0, 3), prefer).layout == Layout.NHWC
        assert describe_tensor(Type.F16, (2, 3, 1, 1), (3, 1, 1, 1), prefer).layout == prefer
        assert describe_tensor(Type.F16, (2, 3, 4), (24, 8, 1), prefer) == (Type.F16, Layout.STRIDED, (24, 8, 1))


def test_a_plan_keeps_its_context():
    made = Plan(Context("cpu:portable"), PROBLEM, algorithm="gemm")
    assert made.describe()["algorithm"] == "gemm"
    y, workspace = np.empty(Y.shape, "float32"), np.empty(made.workspace_bytes, "uint8")
    made.run(0, X.ctypes.data, W.ctypes.data, y.ctypes.data, workspace.ctypes.data)
    assert_allclose(y, Y)


def test_failures_are_exceptions():
    with pytest.raises(ValueError, match="device 'tpu'"):
        Context("tpu")
    with pytest.raises(RuntimeError):
        Context("cuda:999")
    with pytest.raises(MemoryError):
        context("cpu").alloc(2**60)
    with pytest.raises(ValueError, match="stride is"):
        plan("cpu", PROBLEM._replace(stride=(1,)))
    with pytest.raises(ValueError, match="args.a"):
        plan("cpu", PROBLEM).run(0, 0, 0, 0)
    with pytest.raises(TypeError, match="4 to 8 addresses"):
        plan("cpu", PROBLEM).run(0)


def test_the_cache_is_bounded():
    first = plan("cpu", PROBLEM)
    assert plan("cpu", PROBLEM) is first
    for n in range(MOST_PLANS):
        plan("cpu", PROBLEM._replace(n=3 + n), algorithm="gemm")
    assert plan("cpu", PROBLEM) is not first


def test_the_commands_stored_plan_is_used():
    command = Path(convkit.__file__).parent / "bin/convkit"
    case = "n=1,c=4,k=6,input=5x5,filter=1x1"
    subprocess.run([command, "tune", case, "--device", "cpu", "--layout", "nhwc"], check=True)
    call = "convkit.conv(numpy.ones((1, 5, 5, 4), 'f').transpose(0, 3, 1, 2), numpy.ones((6, 4, 1, 1), 'f'))"
    assert "stored" in python(f"import convkit, numpy; {call}", CONVKIT_LOG="1")


def test_threads_share_plans():
    def check(turn):
        padding = ((turn % 5, 0), (0, 1))
        y = convkit.conv(channels_last(X) * turn, W, padding=padding, algorithm="gemm")
        assert_allclose(y, Loops(X.shape, W.shape, padding=padding).forward(X, W) * turn)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(100)))


def test_a_forked_child_runs():
    fork = "if not os.fork(): signal.alarm(20); check(); os._exit(0)\nassert os.wait()[1] == 0\ncheck()"
    python(f"import convkit, numpy, os, signal{THREADED}{fork}", OMP_NUM_THREADS="2")


@pytest.mark.parametrize("modules", ["convkit, torch", "torch, convkit"])
def test_openmp_is_shared_with_torch(modules):
    pytest.importorskip("torch")
    both = "assert (torch.conv2d(torch.tensor(x), torch.tensor(w)) == 32).all(); check()\n"
    one_runtime = "assert len({line.split()[-1] for line in open('/proc/self/maps') if 'libgomp' in line}) == 1"
    python(f"import {modules}, numpy{THREADED}{both}{one_runtime}", OMP_NUM_THREADS="2")
