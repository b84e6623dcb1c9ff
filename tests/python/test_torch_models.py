"""Real networks, and the examples that time them."""

import copy
import runpy
import sys
from pathlib import Path

import pytest
import timm
import torch
from convkit.torch import convert
from huggingface_hub import hf_hub_download
from torch import nn
from torch_support import assert_near, on_each_device, pytorch_convolutions, random

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def without_tf32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def skip_without_weights(name):
    try:
        hf_hub_download(name, "model.safetensors")
    except OSError as error:
        pytest.skip(f"cannot download {name}: {error}")


def assert_same_after_convert(model, run):
    with torch.no_grad():
        expected = run(model.eval())
        assert not pytorch_convolutions(lambda: assert_near(run(convert(model)), expected, 2e-4))


@on_each_device
def test_pretrained_resnet50(device):
    skip_without_weights("timm/resnet50.a1_in1k")
    model = timm.create_model("resnet50.a1_in1k", pretrained=True).to(device)
    assert_same_after_convert(model, lambda model: model(random(1, 3, 224, 224, device=device)))


@on_each_device
def test_pretrained_whisper_encoder(device):
    skip_without_weights("openai/whisper-tiny")
    from transformers import WhisperModel  # takes seconds

    encoder = WhisperModel.from_pretrained("openai/whisper-tiny").encoder.to(device)
    assert_same_after_convert(encoder, lambda model: model(random(1, 80, 3000, device=device)).last_hidden_state)


@on_each_device
def test_subclasses_of_timm(device):
    model = nn.Sequential(timm.layers.Conv2dSame(3, 4, 3, stride=2), timm.layers.StdConv2d(4, 4, 3)).to(device)
    assert_same_after_convert(model, lambda model: model(random(2, 3, 8, 8, device=device)))


@on_each_device
def test_training_loss_follows_pytorchs(device):
    torch.manual_seed(0)
    layers = [nn.Conv2d(2, 8, 3, 2, 1, bias=False), nn.BatchNorm2d(8), nn.GELU(), nn.Conv2d(8, 8, 3, 1, 1, groups=8)]
    model, x = nn.Sequential(*layers, nn.ConvTranspose2d(8, 2, 4, 2, 1)).to(device), random(4, 2, 8, 8, device=device)

    def losses(model, prepare):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
        prepare(model)
        for _ in range(30):
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(model(x), x)
            loss.backward()
            optimizer.step()
            yield loss.item()

    ours, theirs = list(losses(copy.deepcopy(model), convert)), list(losses(model, nn.Module.train))
    assert ours == pytest.approx(theirs, rel=1e-3)
    assert ours[-1] < ours[0] / 2


def run_example(monkeypatch, name, *arguments):
    monkeypatch.setattr(sys, "argv", [name, "--device", "cpu", *arguments])
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)  # to have it restored
    threads = torch.get_num_threads()
    try:
        return runpy.run_path(str(EXAMPLES / name))["main"]()
    finally:
        torch.set_num_threads(threads)


def test_models_example(monkeypatch, capsys, tmp_path):
    assert run_example(monkeypatch, "models.py", "--models", "unet3d", "--rounds", "1", "--profile") == 0
    printed = capsys.readouterr().out
    assert printed.count(" eager ") == 4
    assert "ConvkitConvolutionBackward" in printed
    run_example(monkeypatch, "models.py", "--models", "unet3d", "--cases", str(tmp_path / "layers.csv"))
    assert "unet3d.up.0,2,4,8,1,8x8x8,2x2x2," in (tmp_path / "layers.csv").read_text()


def test_host_time_example(monkeypatch, capsys):
    run_example(monkeypatch, "host_time.py", "--rounds", "1")
    rows = capsys.readouterr().out.splitlines()[1:]
    assert len(rows) == 16
    assert all(float(row.split()[-1]) > 0 for row in rows)
