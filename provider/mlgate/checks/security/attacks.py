"""The attacks, each held to its budget, and each beside random noise of the same size."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from mlgate.changes.images import moved
from mlgate.checks.explanation.probing import probe_of
from mlgate.checks.security.spaces import Space, TableSpace
from mlgate.explanations.seeding import seeded
from mlgate.extras import import_extra
from mlgate.stats.rows import Array

_TRIES_PER_STEP = 10
_STARTS = 20
_ANGLES, _SHIFTS = 7, 3


@dataclass(frozen=True)
class Budget:
    size: float
    steps: int
    swaps: int
    shift: float


@dataclass(frozen=True)
class Found:
    attacked: Array
    noisy: Array
    largest: float
    """The most of the budget that any row used, in the budget's own unit."""


def run_attack(name: str, space: Space, budget: Budget, rng: np.random.Generator) -> Found:
    with seeded(int(rng.integers(2**32))):
        if name == "pixel":
            return _pixel(space, budget, rng)
        if name == "spatial":
            return _spatial(space, budget, rng)
        if name == "table":
            assert isinstance(space, TableSpace)
            return _table(space, budget, rng)
        points = _decision(space, budget, rng) if name == "decision" else _by_gradients(name, space, budget)
    attacked = space.within(points, budget.size)
    return Found(attacked, space.noise(budget.size, rng), _furthest(space, attacked))


def _furthest(space: Space, points: Array) -> float:
    return float(np.abs((points - space.start) * space.free).max())


@contextmanager
def _frozen(module: Any) -> Iterator[None]:
    """Otherwise the attack's gradients would stay on the weights, and spoil the next step of training."""
    weights = [each.requires_grad_(False) for each in module.parameters() if each.requires_grad]
    try:
        yield
    finally:
        for each in weights:
            each.requires_grad_(True)


def _evasion() -> Any:
    return import_extra("art.attacks.evasion", "attacks")


def _estimators() -> Any:
    return import_extra("art.estimators.classification", "attacks")


def _by_gradients(name: str, space: Space, budget: Budget) -> Array:
    network = probe_of(space.trial).torch_network(f"`{name}`", "Without gradients, use `decision` or `table`.")
    torch = import_extra("torch", "vision")
    points = space.start.astype(np.float32)
    # Not a child of the module that ART holds, whose mode and device ART would change.
    logits = torch.nn.Module()
    logits.forward = lambda given: network.logits(space.tensor(given, network))
    with network.runtime.evaluating(), _frozen(network.runtime.module), torch.enable_grad():
        width = logits(torch.tensor(points[:1])).shape[1]
        classifier = _estimators().PyTorchClassifier(
            logits, torch.nn.CrossEntropyLoss(), points.shape[1:], width, clip_values=(0, 1), device_type="cpu"
        )
        labels = np.equal.outer(space.trial.truth.values, network.codes(space.trial.classes)).astype(np.float32)
        attacked: Array = _gradient_attack(name, classifier, budget).generate(points, labels)
    return attacked


def _gradient_attack(name: str, classifier: Any, budget: Budget) -> Any:
    size, steps = budget.size, budget.steps
    deepfool = {"max_iter": steps, "epsilon": 0.02, "nb_grads": 10, "verbose": False}
    if name == "fgsm":
        return _evasion().FastGradientMethod(classifier, eps=size)
    if name == "pgd":
        step = min(2.5 * size / steps, size)  # As Madry and others chose it: enough to cross the whole budget.
        return _evasion().ProjectedGradientDescent(
            classifier, eps=size, eps_step=step, max_iter=steps, num_random_init=1, verbose=False
        )
    if name == "deepfool":
        # With many classes, a batch needs the gradients of every row's ten likeliest.
        return _evasion().DeepFool(classifier, batch_size=32 if classifier.nb_classes <= 10 else 1, **deepfool)
    return _evasion().UniversalPerturbation(
        classifier, "deepfool", deepfool, delta=0, max_iter=max(steps // 10, 1), eps=size, verbose=False
    )


def _row_by_row(space: Space, attack: Callable[[Any, int], Array]) -> Array:
    """Each row gets a black box of two classes: the model is right, or it is not."""

    def black_box(row: int) -> Any:
        def predict(points: Array) -> Array:
            grip = space.grip(points, np.full(len(points), row))
            return np.column_stack([grip, 1 - grip])

        return _estimators().BlackBoxClassifierNeuralNetwork(predict, space.start.shape[1:], 2, clip_values=(0, 1))

    return np.concatenate([attack(black_box(row), row) for row in range(len(space.start))])


def _decision(space: Space, budget: Budget, rng: np.random.Generator) -> Array:
    """HopSkipJump, from the nearest of some wrongly labelled points. ART's own choice of one cannot be seeded."""
    points = space.start.astype(np.float32)

    def attack(classifier: Any, row: int) -> Array:
        own, free = points[[row]], np.broadcast_to(space.free, points.shape)[row]
        others = [*points[rng.integers(len(points), size=_STARTS)], *rng.random((_STARTS, *own.shape[1:]), np.float32)]
        starts = np.where(free, others, own)
        wrong = starts[~space.is_right(starts, np.full(len(starts), row))]
        if not len(wrong):
            return own
        nearest = wrong[[np.abs(wrong - own).reshape(len(wrong), -1).max(axis=1).argmin()]]
        search = _evasion().HopSkipJump(classifier, 512, norm=np.inf, max_iter=budget.steps, verbose=False)
        attacked: Array = search.generate(own, x_adv_init=nearest)
        return attacked

    return _row_by_row(space, attack)


def _pixel(space: Space, budget: Budget, rng: np.random.Generator) -> Found:
    """Differential evolution over where the pixels are and what colour they take."""
    start, count = space.start, int(budget.size)

    def attack(classifier: Any, row: int) -> Array:
        attacked: Array = _evasion().PixelAttack(classifier, th=count, max_iter=budget.steps).generate(start[[row]])
        return attacked

    def only_the_top(priority: Array, points: Array) -> Array:
        ranks = (-priority).reshape(len(start), -1).argsort(axis=1).argsort(axis=1).reshape(priority.shape)
        return space.within(np.where((ranks < count)[:, None], points, start), 1)

    points = _row_by_row(space, attack)
    attacked = only_the_top(np.abs(points - start).max(axis=1), points)
    noisy = only_the_top(rng.random(start[:, 0].shape), rng.integers(2, size=start.shape, dtype=np.int8))
    return Found(attacked, noisy, float((attacked != start).any(axis=1).sum(axis=(1, 2)).max()))


def _spatial(space: Space, budget: Budget, rng: np.random.Generator) -> Found:
    """The worst of a grid of turns and shifts for each image (Engstrom and others). ART's takes one for all images."""
    shifts = np.unique(np.linspace(-budget.shift, budget.shift, _SHIFTS))
    grid = [move for move in product(np.linspace(-budget.size, budget.size, _ANGLES), shifts, shifts) if any(move)]
    attacked, noisy, drawn = space.start.copy(), space.start.copy(), rng.integers(len(grid), size=len(space.start))
    weakest, turns = np.full(len(attacked), np.inf), np.zeros(len(attacked))
    for index, (degrees, down, right) in enumerate(grid):
        points = np.stack([moved(image, degrees=degrees, down=down, right=right) for image in space.start])
        grip = space.grip(points)
        worse = grip < weakest
        attacked[worse], weakest[worse], turns[worse] = points[worse], grip[worse], abs(degrees)
        noisy[drawn == index] = points[drawn == index]
    return Found(attacked, noisy, float(turns.max()))


def _table(space: TableSpace, budget: Budget, rng: np.random.Generator) -> Found:
    """A random search among the budget's corners, as in the Square attack. ART has none for columns of mixed types."""

    def drawn() -> Array:
        points = space.noise(budget.size, rng)
        return space.with_swaps(points, budget.swaps, rng) if space.categories else points

    best = noisy = drawn()
    weakest = space.grip(best)
    for share in np.geomspace(0.5, min(2 / best.shape[1], 0.5), budget.steps * _TRIES_PER_STEP):
        points = np.where(rng.random(best.shape) < share, drawn(), best)
        grip = space.grip(points)
        # Ties move on, so that a model that gives only labels is searched too.
        taken = (grip <= weakest) & (space.swaps_in(points) <= budget.swaps)
        best, weakest = np.where(taken[:, None], points, best), np.where(taken, grip, weakest)
    return Found(best, noisy, _furthest(space, best))
