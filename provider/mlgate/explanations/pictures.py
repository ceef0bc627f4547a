"""Where in an image a PyTorch network finds its answer: Grad-CAM and DeepLift, by Captum."""

from __future__ import annotations

import warnings
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from mlgate.errors import CheckError
from mlgate.explanations.probe import Probe
from mlgate.explanations.results import Result
from mlgate.extras import import_extra
from mlgate.images import ImageColumn, Pixels, cells_of, channels_first, data_uri
from mlgate.models.networks import Network
from mlgate.stats.rows import Array

if TYPE_CHECKING:
    import polars as pl

_MAX_SIDE = 256
_FOR, _AGAINST = np.array([1.0, 0.45, 0.0]), np.array([0.1, 0.5, 1.0])


class Picture(Result):
    """One image, and two views of it, each as the `data:` URI of a PNG."""

    name: str
    prediction: str | float
    of_class: str | None
    score: float | None
    image: str
    grad_cam: str | None
    """None for a network with no convolution."""
    deep_lift: str | None
    """None for a network that uses one activation module twice, which Captum cannot follow."""


def picture(probe: Probe, row: pl.DataFrame, column: ImageColumn, name: str, code: int | None) -> Picture:
    """For the class with this code, or else the predicted one."""
    outputs = probe.outputs(row)
    code = int(outputs.predictions[0]) if code is None and probe.task.has_classes else code
    grad_cam, deep_lift = heat_maps(probe, row, code)
    network = probe.torch_network("A picture")
    pixels = column.read(cells_of(row[probe.inputs[0]])[0], network.size, network.runtime.channels)
    return Picture(
        name=name,
        prediction=probe.name_of(outputs.predictions[0]),
        of_class=None if code is None else str(probe.name_of(code)),
        score=None if code is None else float(outputs.scores_of(code)[0]),
        image=_drawn(pixels[:3]),
        grad_cam=None if grad_cam is None else _drawn(_tinted(pixels, grad_cam)),
        deep_lift=None if deep_lift is None else _drawn(_tinted(pixels, deep_lift)),
    )


def heat_maps(probe: Probe, row: pl.DataFrame, code: int | None) -> tuple[Array | None, Array | None]:
    """Each pixel's weight by Grad-CAM at the last feature map, and by DeepLift against an input of zeros."""
    torch, captum, network = (
        import_extra("torch", "vision"),
        import_extra("captum.attr", "vision"),
        probe.torch_network("A picture"),
    )
    probe.outputs(row)
    [given] = next(network.batches(probe.scorer.given(row)))
    tensor = torch.tensor(np.ascontiguousarray(given)).float().requires_grad_()
    size = channels_first(given[0]).shape[1:]
    # Captum finds the activations to hook among a module's children.
    model = torch.nn.ModuleList([network.runtime.module])
    model.forward = network.logits
    target = 1 if code is None else network.codes(probe.classes).tolist().index(code)

    grad_cam = deep_lift = None
    with network.runtime.evaluating(), torch.enable_grad(), warnings.catch_warnings(action="ignore"):
        if network.runtime.layers("Conv2d"):
            coarse = captum.LayerGradCam(model, _last_feature_map(network, tensor)).attribute(
                tensor, target, relu_attributions=True
            )
            grad_cam = captum.LayerAttribution.interpolate(coarse, size, "bilinear")[0, 0].detach().cpu().numpy()
        with suppress(RuntimeError):
            lifts = captum.DeepLift(model).attribute(tensor, target=target)[0].detach().numpy()
            deep_lift = channels_first(lifts).sum(axis=0)
    return grad_cam, deep_lift


def _last_feature_map(network: Network, tensor: Any) -> Any:
    """The last layer or block whose output has a height and a width. A ResNet's last convolution lacks its shortcut."""
    maps = []

    def note(layer: Any, given: Any, output: Any) -> None:
        if getattr(output, "ndim", 0) == 4 and min(output.shape[2:]) > 1:
            maps.append(layer)

    with ExitStack() as hooks:
        for layer in network.runtime.module.modules():
            hooks.enter_context(layer.register_forward_hook(note))
        network.logits(tensor)
    if not (once := [layer for layer in maps if maps.count(layer) == 1]):
        raise CheckError("No layer of the network keeps the image's height and width.")
    return once[-1]


def _tinted(pixels: Pixels, heat: Array) -> Array:
    """The image in grey, orange where it speaks for the class, and blue where against."""
    strength = 0.85 * (np.abs(heat) / (np.percentile(np.abs(heat), 99.5) or 1)).clip(0, 1)
    colour = np.where(heat > 0, _FOR[:, None, None], _AGAINST[:, None, None])
    tinted: Array = 0.6 * pixels[:3].mean(axis=0) * (1 - strength) + colour * strength
    return tinted


def _drawn(pixels: Array) -> str:
    step = -(-max(pixels.shape[1:]) // _MAX_SIDE)
    return data_uri(pixels[:, ::step, ::step])
