"""Streams, graphs, devices and PyTorch's settings for cuDNN."""

import gc

import convkit.torch
import pytest
import torch
from convkit import _plans
from convkit._problem import Flag, Type
from convkit.torch import _eager, _passes
from torch_support import TOLERANCES, assert_near, channels_last, check, needs_gpu, random, with_gradients

pytestmark = needs_gpu


def operands(device="cuda", dtype=torch.bfloat16):
    x, w = (channels_last(random(*shape, device=device, dtype=dtype)) for shape in ((4, 32, 14, 14), (32, 32, 3, 3)))
    return x, w, random(32, device=device, dtype=dtype)


def forget_plans():
    for cache in (_eager._forward_pass, _eager._backward_passes, _plans.plan):
        cache.cache_clear()
    gc.collect()


@pytest.fixture
def requests(monkeypatch):
    """The type and the flags of each plan that is asked for. None is measured, to save the time."""
    asked = []

    def plan(device, problem, flags=0, workspace_limit=0):
        asked.append((problem.x.type, flags))
        return _plans.plan(device, problem)

    forget_plans()
    monkeypatch.setattr(_passes, "plan", plan)
    return asked


def test_runs_on_the_current_stream():
    x, w, bias = operands()
    expected, late = convkit.torch.conv2d(x, w, bias), torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)  # on any other stream the convolution would read zeros
        assert torch.equal(convkit.torch.conv2d(late.copy_(x), w, bias), expected)


def test_a_graph_outlives_its_plans():
    x, w, bias = operands()
    gradient, graph = channels_last(random(4, 32, 12, 12).to(x)), torch.cuda.CUDAGraph()
    with_gradients(convkit.torch.conv2d, (x, w, bias), gradient)
    with torch.cuda.graph(graph):
        captured = with_gradients(convkit.torch.conv2d, (x, w, bias), gradient)
    forget_plans()
    x.neg_()
    graph.replay()
    for actual, expected in zip(captured, check("conv2d", (x, w, bias), gradient), strict=True):
        assert torch.equal(actual, expected)


def test_tf32_follows_the_setting(requests, monkeypatch):
    x, w, _ = operands(dtype=torch.float32)
    for is_allowed in (True, False):
        monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", is_allowed)
        y = convkit.torch.conv2d(x, w)
    assert requests == [(Type.TF32, 0), (Type.F32, 0)]
    assert_near(y, torch.conv2d(x.double().cpu(), w.double().cpu()), TOLERANCES[torch.float32])


def test_benchmark_measures_but_not_during_capture(requests, monkeypatch):
    x, w, bias = operands()
    for is_on in (False, True, True):
        monkeypatch.setattr(torch.backends.cudnn, "benchmark", is_on)
        convkit.torch.conv2d(x, w)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        convkit.torch.conv2d(x, w, bias)
    assert [flags for _, flags in requests] == [0, Flag.MEASURE, 0]


def test_measured_plans(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    x, w, bias = operands()
    assert_near(convkit.torch.conv2d(x, w, bias), torch.conv2d(x.float().cpu(), w.float().cpu(), bias.float().cpu()))


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_device_that_is_not_the_current_one():
    assert {result.device.index for result in check("conv2d", operands("cuda:1"))} == {1}
    assert torch.cuda.current_device() == 0
