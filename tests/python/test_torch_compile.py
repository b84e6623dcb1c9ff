"""torch.compile, torch.export and the other ways of tracing."""

import io

import convkit.torch
import pytest
import torch
from torch import nn
from torch._dynamo.testing import CompileCounterWithBackend
from torch_support import TOLERANCES, assert_near, channels_last, check, on_each_device, random

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'", "ignore:.*torch.jit.* is deprecated")


class Centred(nn.Conv2d):
    def forward(self, x):
        return nn.functional.conv2d(x, self.weight - self.weight.mean(), self.bias)


def network():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 4, 2, padding="same"), nn.Tanh(), Centred(4, 4, 1), nn.ConvTranspose2d(4, 2, 3, 2)
    )


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    # The cache on disk would outlive a change to an operator's decomposition.
    with torch._functorch.config.patch(enable_autograd_cache=False):
        yield


@on_each_device
def test_one_graph_serves_every_size(device):
    theirs, ours = network().to(device), convkit.torch.convert(network().to(device))
    backend = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(ours, backend=backend, fullgraph=True, dynamic=True)
    for shape in ((2, 3, 5, 6), (4, 3, 8, 7)):
        x = channels_last(random(*shape, device=device))
        results = [model(x) for model in (compiled, theirs)]
        assert_near(*results)
        assert results[0].stride() == results[1].stride()
        for result in results:
            result.square().sum().backward()
    for mine, expected in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert_near(mine.grad, expected.grad)
    assert backend.frame_count == 1


@on_each_device
def test_inductor(device):
    x, w = random(2, 3, 6, 5, device=device), random(4, 3, 3, 3, device=device)
    compiled = torch.compile(lambda x, w: convkit.torch.conv2d(x, w, stride=2, padding=1), fullgraph=True)
    check("conv2d", [channels_last(x), w], function=compiled, stride=2, padding=1)


@on_each_device
def test_autocast_in_a_compiled_function(device):
    x, w, bias = (random(*shape, device=device) for shape in ((2, 3, 6), (4, 3, 3), (4,)))
    with torch.autocast(device, torch.bfloat16):
        y = torch.compile(convkit.torch.conv1d, backend="aot_eager", fullgraph=True)(x, w, bias)
    assert y.dtype == torch.bfloat16
    assert_near(y, nn.functional.conv1d(x.cpu(), w.cpu(), bias.cpu()), TOLERANCES[torch.bfloat16])


def test_export_with_dynamic_sizes():
    sizes = {0: torch.export.Dim.DYNAMIC, 2: torch.export.Dim.DYNAMIC}
    program = torch.export.export(convkit.torch.convert(network()), (random(2, 3, 5, 6),), dynamic_shapes=(sizes,))
    assert str(program.graph).count("torch.ops.convkit.") == 3
    file = io.BytesIO()
    torch.export.save(program, file)
    x = random(3, 3, 9, 6)
    assert_near(torch.export.load(file).module()(x), network()(x))


def test_fx_and_jit_trace():
    model, x = convkit.torch.convert(network()), random(2, 3, 5, 6)
    for traced in (torch.fx.symbolic_trace(model), torch.jit.trace(model, torch.zeros_like(x))):
        assert_near(traced(x), network()(x))


def test_meta_tensors():
    x = channels_last(torch.empty(2, 3, 5, 6, device="meta")).requires_grad_()
    y = convkit.torch.convert(network().to("meta"))(x)
    assert (y.device.type, y.shape) == ("meta", (2, 2, 11, 13))
    assert y.is_contiguous(memory_format=torch.channels_last)
    assert torch.autograd.grad(y.sum(), x)[0].shape == x.shape


def test_fake_kernel_and_derivative_match_the_operator():
    dy, w = channels_last(random(2, 4, 3, 3)).requires_grad_(), random(4, 3, 3, 3).requires_grad_()
    backward_data = (dy, w, None, 1, [2, 3, 6, 5], True, [2, 2], [1, 1], [1, 1], [1, 1], 1)
    assert set(torch.library.opcheck(torch.ops.convkit.conv_pass.default, backward_data).values()) == {"SUCCESS"}
