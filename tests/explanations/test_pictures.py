import numpy as np
import polars as pl
import pytest

import mlgate
from mlgate.checks.explanation.probing import probe_of
from mlgate.explanations.pictures import heat_maps
from mlgate.workflows.explain import open_trial
from tests.digits import NEEDS_EXTRAS, digits, logits, network, policy

pytestmark = NEEDS_EXTRAS


def test_deep_lift_adds_up_to_the_change_in_the_logit():
    rows = digits()[1]
    trial = open_trial(network(), mlgate.load_policy({"target": "digit", "id": "id"}), rows)
    image = rows["image"].to_numpy()[:1]

    grad_cam, deep_lift = heat_maps(probe_of(trial, trial.scored.candidate), trial.rows[0], 3)

    assert deep_lift.sum() == pytest.approx((logits(network(), image) - logits(network(), 0 * image))[0, 3], abs=1e-3)
    assert grad_cam.shape == (8, 8)


def test_the_page_has_three_pictures_for_each_chosen_row_and_keeps_ids_as_text():
    rows = digits()[1].head(60).with_columns(id=pl.format("<b>{}", "id"))

    explanation = mlgate.explain(network(), policy({"check": "valid_output"}), rows, rows=[0, 3])

    predicted = logits(network(), rows["image"].to_numpy()[[0, 3]]).argmax(axis=1)
    assert [each.prediction for each in explanation.pictures] == list(map(str, predicted))
    assert explanation.to_html().count('<img src="data:image/png;base64,') == 6
    assert f"&lt;b&gt;{digits()[1]['id'][3]}" in explanation.to_html()
    assert "Row 3" in str(explanation)


def test_no_image_is_shown_unless_it_is_asked_for():
    with pytest.raises(mlgate.MlgateError, match="choose some rows"):
        mlgate.explain(network(), {"target": "digit", "id": "id"}, digits()[1])


def test_a_network_that_reuses_an_activation_still_gets_grad_cam_and_is_left_without_hooks():
    from torch import nn

    relu = nn.ReLU()
    model = nn.Sequential(nn.Conv2d(1, 2, 3), relu, nn.Conv2d(2, 2, 3), relu, nn.Flatten(), nn.Linear(32, 2))
    rows = pl.DataFrame({"image": np.random.default_rng(0).random((4, 1, 8, 8)), "y": [0, 1, 0, 1]})

    explanation = mlgate.explain(model, {"target": "y"}, rows, rows=[0])

    assert explanation.pictures[0].grad_cam
    assert "DeepLift cannot follow" in explanation.to_html()
    assert not relu._forward_hooks
