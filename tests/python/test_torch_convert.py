"""convert() and cases()."""

import copy
import pickle
import subprocess
import warnings
from pathlib import Path

import convkit.torch
import pytest
import torch
from convkit.torch import cases, convert
from torch import nn
from torch.nn.utils import parametrizations, parametrize, prune
from torch_support import assert_near, channels_last, pytorch_convolutions, random

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'", "ignore:.* is deprecated")


class Pointwise(nn.Conv2d):
    def __init__(self, channels):
        super().__init__(channels, channels, 1)


class Standardised(nn.Conv2d):
    def forward(self, x):
        return nn.functional.conv2d(x, self.weight / self.weight.std(), bias=self.bias, padding=1)


class Causal(nn.Conv1d):
    def forward(self, x):
        return super().forward(nn.functional.pad(x, (2, 0)))


class Doubled(nn.Conv1d):
    def _conv_forward(self, x, weight, bias):
        return torch.convolution(x, 2 * weight, bias, [1], [0], [1], False, [0], 1)


MODULES = {
    "1d": (1, lambda: nn.Conv1d(2, 4, 3, stride=2, groups=2)),
    "3d": (3, lambda: nn.Conv3d(2, 3, 2, padding="same", bias=False)),
    "reflect": (2, lambda: nn.Conv2d(2, 3, (2, 3), padding="same", padding_mode="reflect")),
    "circular": (2, lambda: nn.Conv2d(2, 3, 3, padding=(1, 2), padding_mode="circular")),
    "transposed 1d": (1, lambda: nn.ConvTranspose1d(2, 3, 3, 2, output_padding=1)),
    "transposed 3d": (3, lambda: nn.ConvTranspose3d(2, 3, 2, dilation=2)),
    "lazy": (2, lambda: nn.LazyConv2d(3, 3)),
    "lazy transposed": (2, lambda: nn.LazyConvTranspose2d(3, 3)),
    "own constructor": (2, lambda: Pointwise(2)),
    "own forward": (2, lambda: Standardised(2, 3, 3)),
    "super's forward": (1, lambda: Causal(2, 3, 3)),
    "own _conv_forward": (1, lambda: Doubled(2, 3, 3)),
    "parametrized": (1, lambda: parametrizations.weight_norm(nn.Conv1d(2, 3, 3))),
    "old weight_norm": (1, lambda: nn.utils.weight_norm(nn.Conv1d(2, 3, 3))),
    "pruned": (1, lambda: prune.l1_unstructured(nn.Conv1d(2, 3, 3), "weight", 0.5)),
}


def make(label):
    rank, build = MODULES[label]
    torch.manual_seed(0)
    return build(), random(2, 2, *[5] * rank)


def assert_on_convkit(model, x, expected):
    assert not pytorch_convolutions(lambda: assert_near(model(x), expected))


@pytest.mark.parametrize("label", MODULES)
def test_same_state_and_results(label):
    theirs, x = make(label)
    expected = theirs(x)
    ours, _ = make(label)
    parameters = list(ours.parameters())
    assert convert(convert(ours)) is ours
    assert_on_convkit(ours, x, expected)
    assert not pytorch_convolutions(lambda: ours(x).sum().backward())
    expected.sum().backward()
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert repr(ours) == repr(theirs)
    for before, after, reference in zip(parameters, ours.parameters(), theirs.parameters(), strict=True):
        assert after is before
        assert_near(after.grad, reference.grad)


@pytest.mark.parametrize("label", ["1d", "lazy", "own constructor", "own forward"])
def test_copies_and_pickles(label):
    theirs, x = make(label)
    expected = theirs(x)
    for duplicate in (copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))):
        assert_on_convkit(duplicate(convert(make(label)[0])), x, expected)


def test_parametrizations_come_and_go():
    original, x = make("parametrized")
    expected, ours = original(x), convert(copy.deepcopy(original))
    assert pytorch_convolutions(lambda: original(x))
    assert_on_convkit(copy.deepcopy(ours), x, expected)
    assert_on_convkit(parametrize.remove_parametrizations(ours, "weight"), x, expected)
    assert type(ours) is convkit.torch.Conv1d
    assert_on_convkit(convert(parametrizations.weight_norm(ours)), x, expected)


def test_hooks_and_output_size():
    module, x = nn.ConvTranspose2d(2, 3, 3, 2), random(1, 2, 4, 4)
    module.register_forward_hook(lambda module, inputs, output: -output)
    expected = module(x, output_size=(10, 9))
    assert_near(convert(module)(x, output_size=(10, 9)), expected)


def test_what_stays_behind_is_named():
    patched = nn.Conv1d(1, 1, 1)
    patched.forward = patched.forward
    quantized = torch.ao.nn.quantized.Conv2d(1, 1, 1)
    model = nn.ModuleDict({"patched": patched, "scripted": torch.jit.script(nn.Conv1d(1, 1, 1)), "int8": quantized})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        convert(model)
    assert [str(warning.message).split()[0] for warning in caught] == list(model)
    with pytest.warns(UserWarning, match="Linear has no Conv"):
        convert(nn.Linear(1, 1))


def test_a_forward_without_a_convolution_is_named():
    class AsProduct(nn.Conv1d):
        def forward(self, x):
            return self.weight[..., 0] @ x

    with pytest.warns(UserWarning, match="AsProduct.forward calls no convolution"):
        convert(AsProduct(2, 2, 1))(random(1, 2, 3))


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.LazyConv2d(4, 2, padding="same"), nn.BatchNorm2d(4), nn.Dropout())
        self.up = nn.utils.weight_norm(nn.ConvTranspose2d(4, 2, 3, 2, output_padding=1))

    def forward(self, x, taps):
        return nn.functional.conv1d(self.up(self.body(x)).flatten(2), torch.ones(2, 1, taps), groups=2)


@pytest.mark.parametrize("prepare", [lambda model: model, convert], ids=["plain", "converted"])
def test_cases(prepare):
    model, x = prepare(Mixed()), channels_last(random(2, 3, 5, 6))
    generator = torch.get_rng_state()
    with torch.autocast("cpu", torch.bfloat16), torch.inference_mode():
        text = cases(model, x, taps=5)
    assert text.splitlines() == [
        "name,n,c,k,groups,input,filter,stride,pad,pad_end,dilation,op,type,layout,fuse",
        "body.0,2,3,4,1,5x6,2x2,1x1,0x0,1x1,1x1,forward,bf16,nhwc/nchw/nhwc,float_bias",
        "up,2,2,4,1,12x14,3x3,2x2,0x0,0x0,1x1,backward_data,bf16,nhwc/nchw/nhwc,",
        "Mixed,2,2,2,2,168,5,1,0,0,1,forward,bf16,nhwc/nhwc/nchw,",
    ]
    assert model.body[0].has_uninitialized_params()
    assert model.body[1].num_batches_tracked == 0
    assert torch.equal(torch.get_rng_state(), generator)
    command = Path(convkit.__file__).parent / "bin" / "convkit"
    subprocess.run([command, "verify", "-", "--device", "cpu"], input=text, text=True, check=True)
