"""A real network's published weights, on sample photographs from Matplotlib and scikit-learn."""

import numpy as np
import polars as pl
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image
from sklearn.datasets import load_sample_image

import mlgate
from mlgate.changes import built_in_changes
from mlgate.changes.images import Corruption
from mlgate.checks.explanation.probing import probe_of
from mlgate.explanations.pictures import heat_maps
from mlgate.images import read_image
from mlgate.models.networks import Network
from mlgate.workflows.explain import open_trial
from tests.digits import NEEDS_EXTRAS

pytestmark = NEEDS_EXTRAS

UNIFORM, STUPA = 652, 832
"""Two of ImageNet's classes."""
POLICY = {"target": "label"}


@pytest.fixture(scope="module")
def resnet():
    """timm's ResNet-18, written out here because timm needs torchvision."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from torch import nn

    def convolution(before, after, side, stride=1):
        return nn.Conv2d(before, after, side, stride, side // 2, bias=False)

    class Block(nn.Module):
        def __init__(self, before, after):
            super().__init__()
            self.conv1, self.bn1 = convolution(before, after, 3, after // before), nn.BatchNorm2d(after)
            self.conv2, self.bn2 = convolution(after, after, 3), nn.BatchNorm2d(after)
            self.act1, self.act2 = nn.ReLU(inplace=True), nn.ReLU(inplace=True)
            shortcut = [convolution(before, after, 1, 2), nn.BatchNorm2d(after)] if before != after else []
            self.downsample = nn.Sequential(*shortcut)

        def forward(self, x):
            return self.act2(self.bn2(self.conv2(self.act1(self.bn1(self.conv1(x))))) + self.downsample(x))

    layers = dict(conv1=convolution(3, 64, 7, 2), bn1=nn.BatchNorm2d(64), act1=nn.ReLU(), pool=nn.MaxPool2d(3, 2, 1))
    for index, (before, after) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        layers[f"layer{index}"] = nn.Sequential(Block(before, after), Block(after, after))
    model = nn.Sequential()
    for name, layer in (
        layers | dict(mean=nn.AdaptiveAvgPool2d(1), flat=nn.Flatten(), fc=nn.Linear(512, 1000))
    ).items():
        model.add_module(name, layer)
    model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    return Network(model, classes=range(1000), size=224, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """The portrait alone, and in the lower right quarter of the other photograph."""
    folder = tmp_path_factory.mktemp("photos")
    portrait = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)).resize((224, 224))
    scene = Image.fromarray(load_sample_image("china.jpg")).resize((224, 224))
    scene.paste(portrait.resize((112, 112)), (112, 112))
    portrait.save(folder / "portrait.jpg", quality=95)
    scene.save(folder / "scene.png")
    return pl.DataFrame({"photo": [str(folder / "portrait.jpg"), str(folder / "scene.png")], "label": UNIFORM})


def test_every_corruption_moves_its_scores_and_on_average_more_at_the_greatest_strength(resnet, photos):
    kinds = [kind for kind, cls in built_in_changes().items() if issubclass(cls, Corruption)]
    changes = [{"kind": kind, "column": "photo", "strength": strength} for kind in kinds for strength in (1, 5)]
    changes.append({"kind": "flip", "column": "photo"})
    checks = [{"check": "invariance", "change": change, "tolerance": 0} for change in changes]

    report = mlgate.gate(resnet, POLICY | {"gate": checks}, photos)

    moves = np.array([finding.details["mean_size"] for finding in report.findings])
    assert np.all(moves > 0)
    assert moves[1:-1:2].mean() > moves[:-1:2].mean()


def test_grad_cam_finds_the_portrait(resnet, photos):
    trial = open_trial(resnet, mlgate.load_policy(POLICY), photos)

    grad_cam, deep_lift = heat_maps(probe_of(trial, trial.scored.candidate), trial.rows[1], UNIFORM)
    explanation = mlgate.explain(resnet, POLICY, photos, rows=[0, 1], of_class=UNIFORM)

    assert grad_cam[112:, 112:].sum() > 0.5 * grad_cam.sum()
    assert deep_lift.shape == (224, 224)
    assert explanation.pictures[0].score > 0.1
    assert explanation.pictures[1].prediction == str(STUPA)
    assert read_image(explanation.pictures[1].grad_cam).size == (224, 224)
