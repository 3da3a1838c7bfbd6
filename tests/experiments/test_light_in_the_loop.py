"""An `OpticalNetwork` on a simulated bench."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

import labctl
from labctl import OpticalNetwork
from labctl.core.errors import BenchFault
from labctl.measurement.monitor import monitor
from tests.support import tiny_bench, true_curves


def trained(calibration, digits):
    job = labctl.Training(digits.training, calibration, labctl.TrainingSettings(basis_steps=16))
    return labctl.train(None, job, labctl.RunContext())


@pytest.fixture(scope="module")
def model(digits):
    with tiny_bench() as bench:
        return trained(true_curves(bench), digits)


def test_it_wins_back_most_of_what_a_stale_twin_loses(model, digits, run):
    # The panels' phase has come to swing three times as far as the twin says.
    first, *layers = model.calibration.responses
    curves = [replace(one, phase_rad=0.3 * one.phase_rad) for one in layers]
    stale = trained(replace(model.calibration, responses=(first, *curves)), digits)
    network = OpticalNetwork.from_model(stale, seed=0)
    inputs, classes = network.inputs(digits.training), torch.from_numpy(digits.training.classes)
    optimiser = torch.optim.Adam(network.parameters(), 0.15)
    with tiny_bench() as bench:
        with network.on_bench(bench, run):
            for rows in torch.arange(360).split(18):
                optimiser.zero_grad()
                functional.cross_entropy(network.logits(inputs[rows]), classes[rows]).backward()
                optimiser.step()
        fresh, before, after = (
            labctl.evaluate(bench, labctl.Evaluation(one, digits.test[:75]), run).accuracy
            for one in (model, stale, network.to_model())
        )
    assert fresh - before > 0.2 and after - before > 0.5 * (fresh - before)


def test_what_it_gives_is_measured_and_recorded(model, digits, tmp_path):
    network, runner = OpticalNetwork.from_model(model).eval(), labctl.Runner(tmp_path)
    inputs = network.inputs(digits.test[:4])
    # The last two images get flat masks, which send their light elsewhere.
    added_rad = torch.zeros(4, *model.levels.shape)
    added_rad[2:] = -torch.stack(list(network.parameters())).detach()
    with torch.no_grad():
        predicted, pictured = network(inputs, added_rad), network.picture(inputs[:1])
        with tiny_bench() as bench, network.on_bench(bench, runner):
            measured, seen = network(inputs, added_rad), network.picture(inputs[:1])
        assert torch.equal(network(inputs, added_rad), predicted)
    assert 0 < (measured - predicted).norm() < 0.3 * predicted.norm()
    assert 0.8 < np.corrcoef(seen.flatten(), pictured.flatten())[0, 1] < 1

    record = labctl.Record(runner.written[0])
    assert (record.status, record.detail) == ("completed", {"batches": 2})
    assert np.allclose(record.rows("BatchMeasured")[0]["measured"], measured)
    assert [(row["batch"], row["index"]) for row in record.rows("MasksShown")] == [(1, 2), (2, 0)]
    assert all(row["good"] for row in record.rows("HealthChecked"))
    labctl.write_report(tmp_path / "report.html", runner.written, {})


def test_a_layer_that_freezes_spoils_no_batch(model, digits, tmp_path, monkeypatch):
    monkeypatch.setattr(monitor, "_LOOKS", 2)
    network, runner = OpticalNetwork.from_model(model), labctl.Runner(tmp_path)
    inputs, frozen = network.inputs(digits.test[:4]), {"kind": "frozen-slm", "slm": 2, "at": 60}
    with (
        tiny_bench(mishaps=[frozen]) as bench,
        pytest.raises(BenchFault, match="SLM2 is frozen"),
        network.on_bench(bench, runner),
    ):
        for _ in range(12):
            network(inputs)
    record = labctl.Record(runner.written[0])
    assert record.status == "failed" and record.rows("BatchMeasured")
    assert record.rows("SuspectReading") and len(record.rows("BatchMeasured")) < 12
