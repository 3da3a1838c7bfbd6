"""A stored model with a twin and a read-out opens whole. Its twin's numbers are random."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

import labctl

FOLDER = Path(__file__).parent / "twin"


def shares_of(model):
    digits = labctl.load_dataset(None, [1, 2, 7]).test[:4]
    powers = labctl.Predictor(model).powers(model.inputs(digits))
    return powers / powers.sum(1, keepdims=True)


def test_it_gives_what_it_gave_then_and_only_with_its_twin():
    model = labctl.Model.load(FOLDER / "sample.model")
    then = json.loads((FOLDER / "shares.json").read_text())
    assert model.readout.weights.shape == model.readout.untrained_weights.shape == (3, 9)
    assert np.allclose(shares_of(model), then, atol=1e-3)
    bare = replace(model, calibration=replace(model.calibration, twin=None))
    assert not np.allclose(shares_of(bare), then, atol=1e-3)
