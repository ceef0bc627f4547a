import sys

import polars as pl
import pytest

import mlgate

ROWS = pl.DataFrame({"x": [0.1, 0.9], "y": [0, 1]})
BLUR = {"kind": "blur", "column": "photo"}


@pytest.mark.parametrize(
    ("check", "module", "extra"),
    [
        ({"check": "adversarial", "attack": "pgd", "budget": 0.1, "min": 0.5}, "art", "attacks"),
        ({"check": "coverage", "min": 0.5}, "torch", "vision"),
        ({"check": "invariance", "change": BLUR}, "PIL.Image", "vision"),
        ({"check": "energy", "max": 1}, "codecarbon", "energy"),
        ({"check": "parity"}, "onnxruntime", "onnx"),
    ],
)
def test_without_its_extra_a_check_is_an_error_that_gives_the_install_command(
    check, module, extra, monkeypatch, tmp_path
):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / "model.onnx").touch()
    model = tmp_path / "model.onnx" if extra == "onnx" else lambda rows: rows.x

    (finding,) = mlgate.gate(model, {"target": "y", "gate": [check]}, ROWS.with_columns(photo=pl.lit("a.png"))).findings

    assert finding.status == "error"
    assert f'pip install ".[{extra}]"' in finding.message
