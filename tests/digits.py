"""scikit-learn's digits as a column of images, and a small network that learns them."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_digits

NEEDS_EXTRAS = [pytest.mark.slow, pytest.mark.extras]


@cache
def digits():
    """Training, test and fresh rows, with pixels from 0 to 1."""
    data = load_digits()
    images = (data.images[:, None] / 16).astype(np.float32)
    rows = pl.DataFrame({"id": range(len(images)), "image": images, "digit": data.target})
    rows = rows[np.random.default_rng(0).permutation(len(rows))]
    return rows[:700], rows[700:1300], rows[1300:]


def train(features, labels, seed=0, steps=400):
    import torch
    from torch import nn

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    images, answers = torch.tensor(np.stack(list(features["image"].to_numpy()))), torch.tensor(labels.to_numpy())
    network = nn.Sequential(
        nn.Conv2d(1, 12, 3, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(0.1),
        nn.Linear(12 * 64, 48),
        nn.ReLU(),
        nn.Linear(48, 10),
    )
    optimiser = torch.optim.Adam(network.parameters(), 0.005)
    for batch in torch.randint(len(images), (steps, 64)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(images[batch]), answers[batch]).backward()
        optimiser.step()
    return network


@cache
def network():
    rows = digits()[0]
    return train(rows, rows["digit"])


def logits(model, images):
    """Straight from PyTorch, leaving the model in training mode as it came."""
    import torch

    with torch.no_grad():
        answers = model.eval()(torch.tensor(np.asarray(images))).numpy()
    model.train()
    return answers


def policy(*checks):
    return {"target": "digit", "id": "id", "gate": list(checks)}
