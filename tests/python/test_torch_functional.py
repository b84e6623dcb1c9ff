"""The six functions in eager mode, against PyTorch's."""

import convkit.torch
import pytest
import torch
from convkit.torch import _passes
from torch.autograd import forward_ad
from torch.nn import functional
from torch_support import (
    TOLERANCES,
    assert_near,
    channels_last,
    check,
    on_each_device,
    pytorch_convolutions,
    random,
    with_gradients,
)

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")

LAYERS = {
    "1d": ("conv1d", (2, 4, 9), (6, 2, 3), 6, {"stride": 2, "padding": 1, "groups": 2}),
    "2d": ("conv2d", (2, 3, 7, 6), (4, 3, 3, 2), 4, {"stride": (2, 1), "padding": [1, 2], "dilation": [2]}),
    "3d": ("conv3d", (2, 2, 4, 5, 3), (3, 2, 2, 3, 1), 3, {"padding": "valid"}),
    "depthwise": ("conv2d", (2, 4, 5, 5), (4, 1, 3, 3), 4, {"padding": 1, "groups": 4}),
    "uneven same": ("conv2d", (1, 2, 5, 6), (3, 2, 2, 4), 3, {"padding": "same", "dilation": (3, 1)}),
    "unbatched": ("conv2d", (3, 5, 5), (2, 3, 3, 3), 2, {}),
    "empty batch": ("conv2d", (0, 3, 5, 5), (2, 3, 3, 3), 2, {}),
    "transposed 1d": ("conv_transpose1d", (2, 4, 5), (4, 3, 3), 6, {"stride": 3, "output_padding": 2, "groups": 2}),
    "transposed 2d": ("conv_transpose2d", (2, 3, 4, 3), (3, 2, 3, 2), 2, {"stride": 2, "padding": (2, 0)}),
    "transposed 3d": ("conv_transpose3d", (1, 2, 2, 3, 2), (2, 3, 2, 2, 2), 3, {"stride": 2}),
    "transposed unbatched": ("conv_transpose1d", (2, 4), (2, 3, 2), 3, {}),
    "transposed empty": ("conv_transpose2d", (0, 2, 4, 4), (2, 3, 2, 2), 3, {"stride": 2}),
    "output padding past the stride": (
        "conv_transpose2d",
        (2, 2, 3, 4),
        (2, 3, 2, 2),
        3,
        {"stride": (1, 2), "dilation": (3, 4), "output_padding": (2, 3), "padding": (1, 0)},
    ),
}


def layer(label, device="cpu", dtype=torch.float32):
    name, x, w, channels, arguments = LAYERS[label]
    return name, [random(*shape, device=device, dtype=dtype) for shape in (x, w, (channels,))], arguments


@pytest.fixture
def passes_run(monkeypatch):
    """The operation of each pass that runs."""
    ran, run = [], _passes.Pass.run
    monkeypatch.setattr(
        _passes.Pass, "run", lambda self, *args: ran.append(self.task.operation.name) or run(self, *args)
    )
    return ran


@on_each_device
@pytest.mark.parametrize("label", LAYERS)
def test_results_and_gradients(device, label):
    name, tensors, arguments = layer(label, device)
    check(name, tensors[:2], **arguments)
    result, *_ = check(name, tensors, **arguments)
    assert torch.equal(getattr(convkit.torch, name)(*tensors, **arguments), result)


@on_each_device
@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_types(device, dtype):
    name, tensors, arguments = layer("2d", device, dtype)
    assert {result.dtype for result in check(name, tensors, **arguments)} == {dtype}


@pytest.mark.parametrize("label", LAYERS)
def test_no_convolution_of_pytorch_runs(label):
    name, tensors, arguments = layer(label)
    for module, expected in ((functional, True), (convkit.torch, False)):
        function = getattr(module, name)
        ran = pytorch_convolutions(lambda f=function: with_gradients(lambda *t: f(*t, **arguments), tensors))
        assert bool(ran) == expected


@on_each_device
@pytest.mark.parametrize("label", ["1d", "2d", "transposed 2d"])
@pytest.mark.parametrize("formats", ["x", "w", "xw"])
def test_output_has_pytorchs_memory_format(device, label, formats):
    name, (x, w, bias), arguments = layer(label, device)
    tensors = [channels_last(x) if "x" in formats else x, channels_last(w) if "w" in formats else w, bias]
    y, _, dw, _ = check(name, tensors, **arguments)
    if label == "1d":
        assert y.is_contiguous()
    else:
        assert y.stride() == getattr(functional, name)(*tensors, **arguments).stride()
        assert dw.stride() == tensors[1].stride()


@on_each_device
def test_formats_that_sizes_of_one_leave_open(device):
    x, w = random(2, 1, 4, 4, 4, device=device), random(3, 1, 1, 1, 1, device=device)
    assert convkit.torch.conv3d(x, w).is_contiguous()
    x, w = random(2, 3, 4, 4, 4, device=device), random(2, 3, 1, 1, 1, device=device)
    y, *_ = check("conv3d", [x, w.to(memory_format=torch.channels_last_3d)])
    assert y.is_contiguous(memory_format=torch.channels_last_3d)


@on_each_device
@pytest.mark.parametrize(
    "view",
    [
        lambda t: torch.stack((t, t), -1)[..., 0],
        lambda t: t[:1].expand(t.shape),
        lambda t: torch.cat((t.new_zeros(1), t.flatten()))[1:].view(t.shape),
        lambda t: t.transpose(0, -1).contiguous().transpose(0, -1),
        lambda t: torch.complex(t, t).conj().imag,
    ],
    ids=["sliced", "expanded", "misaligned", "permuted", "negated"],
)
def test_other_strides(device, view):
    name, tensors, arguments = layer("2d", device)
    gradient = random(*getattr(functional, name)(*tensors, **arguments).shape, device=device)
    check(name, [view(tensor) for tensor in tensors], view(gradient), **arguments)


@pytest.mark.parametrize(
    ("needs", "passes"), [(0, ["BACKWARD_DATA"]), (1, ["BACKWARD_FILTER"]), (2, [])], ids=["x", "w", "bias"]
)
def test_only_needed_gradients_are_computed(passes_run, needs, passes):
    name, tensors, arguments = layer("2d")
    expected = check(name, tensors, torch.ones(2, 4, 3, 8), **arguments)[1 + needs]
    tensors[needs].requires_grad_()
    passes_run.clear()
    convkit.torch.conv2d(*tensors, **arguments).sum().backward()
    assert passes_run == ["FORWARD", *passes]
    assert_near(tensors[needs].grad, expected)


def test_grad_of_the_input_alone_skips_the_filter(passes_run):
    x, w = random(1, 2, 4).requires_grad_(), random(2, 2, 3).requires_grad_()
    torch.autograd.grad(convkit.torch.conv1d(x, w).sum(), x)
    assert passes_run == ["FORWARD", "BACKWARD_DATA"]


@on_each_device
@pytest.mark.parametrize("label", ["1d", "transposed 1d"])
def test_second_derivatives(device, label):
    name, tensors, arguments = layer(label, device, torch.float64)
    leaves = [tensor.requires_grad_() for tensor in tensors]
    assert torch.autograd.gradgradcheck(
        lambda *t: getattr(convkit.torch, name)(*t, **arguments), leaves, fast_mode=True
    )


@on_each_device
@pytest.mark.parametrize("label", ["2d", "transposed 2d", "unbatched", "empty batch"])
def test_autocast(device, label):
    name, tensors, arguments = layer(label, device)
    with torch.autocast(device, torch.bfloat16):
        ours = with_gradients(lambda *t: getattr(convkit.torch, name)(*t, **arguments), tensors)
        theirs = with_gradients(lambda *t: getattr(functional, name)(*t, **arguments), tensors)
        assert getattr(convkit.torch, name)(*[t.double() for t in tensors], **arguments).dtype == torch.float64
    for actual, expected in zip(ours, theirs, strict=True):
        assert actual.dtype == expected.dtype
        assert_near(actual, expected, TOLERANCES[torch.bfloat16])


def test_saved_tensors_may_come_back_in_another_layout():
    name, (x, w, bias), arguments = layer("2d")
    with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.contiguous, lambda saved: saved):
        check(name, [channels_last(x), channels_last(w), bias], **arguments)


def test_a_weight_that_was_swapped_before_backward_is_refused():
    x, w = random(1, 2, 4).requires_grad_(), random(2, 2, 3).requires_grad_()
    y = convkit.torch.conv1d(x, w)
    w.data = random(2, 2, 1)
    with pytest.raises(RuntimeError, match="do not make a convolution"):
        y.sum().backward()


@pytest.mark.filterwarnings("ignore:There is a performance drop", "ignore:.*torch.jit.script")
def test_transforms_and_forward_mode():
    x, w, bias = random(3, 2, 5), random(4, 2, 3), random(4)

    def results(conv):
        per_sample = torch.func.vmap(torch.func.grad(lambda w, x: conv(x, w, bias).square().sum()), (None, 0))(w, x)
        with forward_ad.dual_level():
            duals = [forward_ad.make_dual(tensor, tensor.cos()) for tensor in (x, w, bias)]
            return per_sample, *(forward_ad.unpack_dual(y).tangent for y in (conv(*duals), conv(x, duals[1])))

    for actual, expected in zip(results(convkit.torch.conv1d), results(functional.conv1d), strict=True):
        assert_near(actual, expected)


def test_a_tensor_subclass_keeps_its_type():
    class Image(torch.Tensor):
        pass

    x, w = random(1, 2, 5), random(4, 2, 3)
    y = convkit.torch.conv1d(x.as_subclass(Image), w)
    assert type(y) is Image
    assert_near(y, functional.conv1d(x, w))


def test_plans_follow_the_number_of_threads(monkeypatch):
    asked, plan, before = [], _passes.plan, torch.get_num_threads()
    monkeypatch.setattr(_passes, "plan", lambda *args, threads: asked.append(threads) or plan(*args, threads=threads))
    for threads in (before + 1, before + 1, before):
        torch.set_num_threads(threads)
        convkit.torch.conv1d(random(1, 1, 23), random(1, 1, 2))
    assert asked == [before + 1, before]


X, W = torch.ones(1, 4, 5, 5), torch.ones(4, 4, 3, 3)


@pytest.mark.parametrize(
    ("name", "args", "keywords", "message"),
    [
        ("conv2d", (X[0, 0], W), {}, r"3D \(unbatched\) or 4D"),
        ("conv2d", (X, W[0]), {}, "4D weight"),
        ("conv2d", (X[:, :3], W), {}, "to have 4 channels, but got 3"),
        ("conv2d", (X, W), {"groups": 3}, "multiple of 3"),
        ("conv2d", (X, W), {"groups": 0}, "groups must be at least 1"),
        ("conv2d", (X, W, torch.ones(3)), {}, r"bias of size \[4\]"),
        ("conv2d", (X, W.double()), {}, "weight type"),
        ("conv2d", (X.half(), W.half(), torch.ones(4)), {}, "bias type"),
        ("conv2d", (X, W), {"stride": 0}, "stride must be at least 1"),
        ("conv2d", (X, W), {"stride": 1.5}, "stride must be integers"),
        ("conv2d", (X, W), {"stride": (1, 1, 1)}, "stride must be one integer or 2"),
        ("conv2d", (X, W), {"padding": -1}, "padding must be at least 0"),
        ("conv2d", (X, W), {"padding": "full"}, "'same', 'valid' or integers"),
        ("conv2d", (X, W), {"padding": "same", "stride": 2}, "not supported for strided"),
        ("conv2d", (X, W), {"dilation": 3}, "too small for a kernel"),
        ("conv2d", (X[:, :, :0], W), {"padding": 2}, "may be empty"),
        ("conv_transpose2d", (X, W), {"output_padding": 1}, "smaller than either stride"),
        ("conv_transpose2d", (X, W), {"padding": 4}, "too small"),
        ("conv_transpose2d", (X, W), {"padding": "same"}, "must be integers"),
    ],
)
def test_refuses_what_pytorch_refuses(name, args, keywords, message):
    with pytest.raises((RuntimeError, TypeError)) as theirs:
        getattr(functional, name)(*args, **keywords)
    with pytest.raises(theirs.type, match=message):
        getattr(convkit.torch, name)(*args, **keywords)


def test_refuses_other_types_and_mixed_devices():
    for dtype in (torch.complex64, torch.int64):
        with pytest.raises(NotImplementedError, match=str(dtype)):
            convkit.torch.conv2d(X.to(dtype), W.to(dtype))
    with pytest.raises(RuntimeError, match="weight is on meta"):
        convkit.torch.conv2d(X, W.to("meta"))
