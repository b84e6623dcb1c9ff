"""Times whole steps of ResNet-50, ConvNeXt-T and a 3D U-Net on convkit, and on PyTorch with cudnn.benchmark.

Inference has bf16 weights. Training has f32 weights under bf16 autocast, and takes the loss, its gradients and a step
of SGD. The two sides start from the same weights, take turns, and have to agree. It needs torchvision.
"""

import argparse
import copy
import itertools
import math
import statistics
import sys
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path

import convkit.torch
import torch
import torchvision
from torch import Tensor, nn
from torch._subclasses import FakeTensorMode

CLASSES = 4  # of the U-Net; the others have 1000
SECONDS_PER_ROUND = 0.06
# Relative to the norm. Rounding to bf16 flips some ReLUs, which moves gradients far more than outputs.
OUTPUT_TOLERANCE, GRADIENT_TOLERANCE = 0.05, 0.6


def two_convolutions(channels_in: int, channels: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv3d(channels_in, channels, 3, stride, 1, bias=False),
        nn.BatchNorm3d(channels),
        nn.ReLU(inplace=True),
        nn.Conv3d(channels, channels, 3, 1, 1, bias=False),
        nn.BatchNorm3d(channels),
        nn.ReLU(inplace=True),
    )


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        levels = list(itertools.pairwise(widths))
        self.stem = two_convolutions(4, widths[0])
        self.down = nn.ModuleList(two_convolutions(fine, coarse, 2) for fine, coarse in levels)
        self.up = nn.ModuleList(nn.ConvTranspose3d(coarse, fine, 2, 2, bias=False) for fine, coarse in levels[::-1])
        self.merge = nn.ModuleList(two_convolutions(2 * fine, fine) for fine, _ in levels[::-1])
        self.head = nn.Conv3d(widths[0], CLASSES, 1)

    def forward(self, x: Tensor) -> Tensor:
        x, skipped = self.stem(x), []
        for down in self.down:
            skipped.append(x)
            x = down(x)
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat((up(x), skipped.pop()), 1))
        logits: Tensor = self.head(x)
        return logits


def resnet50(is_tiny: bool) -> tuple[nn.Module, Tensor]:
    model = torchvision.models.resnet50()
    for name, module in model.named_modules():
        if name.endswith("bn3"):  # with full residual branches, random weights magnify every rounding
            nn.init.constant_(module.weight, 0.05)
    return model, torch.randn((4, 3, 64, 64) if is_tiny else (64, 3, 224, 224))


def convnext_t(is_tiny: bool) -> tuple[nn.Module, Tensor]:
    # The usual layer scale of 1e-6 would hide the depthwise layers from the check.
    model = torchvision.models.convnext_tiny(stochastic_depth_prob=0.0, layer_scale=0.5)
    return model, torch.randn((2, 3, 64, 64) if is_tiny else (64, 3, 224, 224))


def unet3d(is_tiny: bool) -> tuple[nn.Module, Tensor]:
    if is_tiny:
        return UNet((4, 8)), torch.randn(2, 4, 8, 8, 8)
    return UNet((32, 64, 128, 256, 320)), torch.randn(2, 4, 128, 128, 128)


MODELS = {build.__name__: build for build in (resnet50, convnext_t, unet3d)}


def prepare(name: str, layout: str, step: str, device: str, is_tiny: bool) -> tuple[nn.Module, Tensor]:
    torch.manual_seed(1)
    with torch.device(device):
        model, x = MODELS[name](is_tiny)
    channels_last = torch.channels_last if x.dim() == 4 else torch.channels_last_3d
    memory_format = channels_last if layout == "nhwc" else torch.contiguous_format
    dtype = torch.float32 if step == "training" else torch.bfloat16
    for tensor in itertools.chain(model.parameters(), model.buffers()):
        if tensor.is_floating_point():
            tensor.data = tensor.to(dtype, memory_format=memory_format if tensor.dim() > 3 else torch.preserve_format)
    return model.train(step == "training"), x.to(torch.bfloat16, memory_format=memory_format)


class Side:
    """One library's copy of a model."""

    def __init__(self, model: nn.Module, x: Tensor, labels: Tensor, measures_plans: bool) -> None:
        self.model, self.x, self.labels, self.measures_plans = model, x, labels, measures_plans
        self.optimizer = torch.optim.SGD(model.parameters(), lr=1e-5, momentum=0.9)
        self.step: Callable[[], None] = self.train if model.training else self.infer

    def infer(self) -> None:
        with torch.no_grad():
            self.output = self.model(self.x)

    def train(self) -> None:
        self.optimizer.zero_grad()
        with torch.autocast(self.x.device.type, torch.bfloat16):
            output = self.model(self.x)
            loss = nn.functional.cross_entropy(output, self.labels)
        torch.autograd.backward(loss)
        self.optimizer.step()
        self.output = output.detach()

    def seconds_per_step(self, count: int) -> float:
        torch.backends.cudnn.benchmark = self.measures_plans
        synchronize = torch.cuda.synchronize if self.x.is_cuda else torch.cpu.synchronize
        synchronize()
        start = time.perf_counter()
        for _ in range(count):
            self.step()
        synchronize()
        return (time.perf_counter() - start) / count

    def capture(self) -> None:
        torch.backends.cudnn.benchmark = self.measures_plans
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
            self.step()
        self.step = graph.replay


def difference(ours: Tensor, theirs: Tensor) -> float:
    relative = float(torch.dist(ours.float(), theirs.float()) / torch.linalg.vector_norm(theirs.float()))
    return math.inf if math.isnan(relative) else relative


def differences(ours: Side, theirs: Side) -> tuple[float, float]:
    """Of the last step's outputs, and the worst of its filters' gradients."""
    weights = zip(ours.model.parameters(), theirs.model.parameters(), strict=True)
    gradients = [
        difference(a.grad, b.grad) for a, b in weights if a.grad is not None and b.grad is not None and a.dim() > 3
    ]
    return difference(ours.output, theirs.output), max(gradients, default=0.0)


def race(sides: list[Side], rounds: int) -> list[float]:
    """Each side's median time for a step. They take turns at going first."""
    count = math.ceil(SECONDS_PER_ROUND / max(side.seconds_per_step(1) for side in sides))
    times: dict[Side, list[float]] = {side: [] for side in sides}
    for index in range(rounds):
        for side in reversed(sides) if index % 2 else sides:
            times[side].append(side.seconds_per_step(max(count, 2)))
    return [statistics.median(times[side]) for side in sides]


def print_profile(title: str, side: Side) -> None:
    with torch.profiler.profile() as profile:
        side.seconds_per_step(1)
    times: Counter[str] = Counter()
    calls: Counter[str] = Counter()
    for event in profile.events():
        if event.device_type.name.lower() == side.x.device.type and not event.is_user_annotation:
            times[event.name] += event.time_range.elapsed_us() if side.x.is_cuda else event.self_cpu_time_total
            calls[event.name] += 1
    print(f"\n{title}: {times.total():.0f} us in {calls.total()} calls")
    for name, microseconds in times.most_common(30):
        print(f"{microseconds:10.0f} us {calls[name]:4} x  {name[:110]}")


def compare(name: str, layout: str, step: str, options: argparse.Namespace) -> Iterator[tuple[float, bool]]:
    """Prints a row for each mode, and gives its speed-up and whether the sides agree."""
    model, x = prepare(name, layout, step, options.device, is_tiny=options.device == "cpu")
    labels = torch.randint(CLASSES, (len(x), *x.shape[2:]) if name == "unet3d" else (len(x),), device=x.device)
    ours = Side(convkit.torch.convert(copy.deepcopy(model)), x, labels, options.plans == "measured")
    theirs = Side(model, x, labels, measures_plans=True)
    for side in (theirs, ours):
        side.seconds_per_step(2)  # makes the plans and the optimizer's state
    if options.profile:
        print_profile(f"{name} {layout} {step}, PyTorch", theirs)
        print_profile(f"{name} {layout} {step}, convkit", ours)
    for mode in sorted(set(options.modes)):  # a captured side stays so
        if mode == "graph":
            theirs.capture()
            ours.capture()
        their_time, our_time = race([theirs, ours], options.rounds)
        outputs, gradients = differences(ours, theirs)
        agree = outputs <= OUTPUT_TOLERANCE and gradients <= GRADIENT_TOLERANCE
        times = f"{their_time * 1e3:11.3f}{our_time * 1e3:12.3f}{their_time / our_time:10.3f}"
        verdict = f"{outputs:9.4f}{gradients:11.4f}{'' if agree else '  DIFFERENT'}"
        print(f"{name:12}{layout:8}{step:11}{mode:6}{times}{verdict}", flush=True)
        yield their_time / our_time, agree


def write_cases(options: argparse.Namespace) -> None:
    """A fake input has no data, so this is quick and needs no GPU."""
    files = []
    for name, layout, step in itertools.product(options.models, options.layouts, options.steps):
        model, x = prepare(name, layout, step, "cpu", is_tiny=options.device == "cpu")
        fake = FakeTensorMode(allow_non_fake_inputs=True).from_tensor(x)
        with torch.autocast("cpu", torch.bfloat16, enabled=step == "training"):
            files.append(convkit.torch.cases(nn.Sequential(OrderedDict({name: model})), fake))
    lines = dict.fromkeys("".join(files).splitlines(keepends=True))
    options.cases.write_text("".join(lines), encoding="utf-8")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu runs tiny sizes, without graphs")
    for name, choices in {
        "models": list(MODELS),
        "layouts": ["nhwc", "nchw"],
        "steps": ["inference", "training"],
        "modes": ["eager", "graph"],
    }.items():
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=choices, help="default: all")
    parser.add_argument("--rounds", type=int, default=5, help="samples of each side's time (default: 5)")
    parser.add_argument(
        "--plans",
        choices=["default", "measured"],
        default="default",
        help="convkit's plans; default takes those that are stored",
    )
    parser.add_argument("--profile", action="store_true", help="also print each side's time by kernel, for one step")
    parser.add_argument(
        "--cases", type=Path, metavar="FILE", help="only write the layers, for `convkit tune FILE --op all`"
    )
    options = parser.parse_args()
    if options.device == "cpu":
        options.modes = ["eager"]
    elif not options.cases and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU; try --device cpu")
    if options.rounds < 1:
        parser.error("--rounds has to be at least 1")
    return options


def main() -> int:
    options = parse_options()
    if options.cases:
        write_cases(options)
        return 0
    if options.device == "cuda":
        # The default stream cannot be captured.
        torch.cuda.set_stream(torch.cuda.Stream())  # type: ignore[no-untyped-call]
        cudnn = torch.backends.cudnn.version()  # type: ignore[no-untyped-call]
        print(f"{torch.cuda.get_device_name()}, cuDNN {cudnn}")
    print(f"PyTorch {torch.__version__}, convkit {convkit.__version__} with {options.plans} plans")
    print("model       layout  step       mode   PyTorch ms  convkit ms  speed-up  outputs  gradients", flush=True)
    settings = itertools.product(options.models, options.layouts, options.steps)
    speed_ups, agreements = zip(
        *(row for name, layout, step in settings for row in compare(name, layout, step, options)), strict=True
    )
    print(f"Speed-up: geometric mean {statistics.geometric_mean(speed_ups):.3f}, worst {min(speed_ups):.3f}")
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())
