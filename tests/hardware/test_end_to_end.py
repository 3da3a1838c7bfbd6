"""The same routines on the same hidden bench: directly, and through drivers and emulators."""

from dataclasses import replace

import numpy as np
import pytest

from calibration.steps import calibrate
from calibration.sweeps import CalibrationInputs, GreyLevelSampling, blank_calibration
from labctl.bench import open_bench
from labctl.data import load_dataset
from labctl.measurement.classification import Evaluation, evaluate
from labctl.runs import Record, Runner
from labctl.training import Training, TrainingSettings, train
from tests.support import TINY, tiny_bench


@pytest.mark.emulated
def test_calibrating_deploying_and_classifying_match_the_simulator(tiny, tmp_path):
    runner = Runner(tmp_path)
    dataset = load_dataset(None, [1, 2, 7], TINY.input_px)
    with (
        tiny_bench() as simulated,
        open_bench(tiny().config) as emulated,
    ):
        benches, sweep = (simulated, emulated), GreyLevelSampling(levels=9, readings=2)
        direct, driven = (
            calibrate(
                one,
                CalibrationInputs(blank_calibration(one), sweep),
                runner,
                ("amplitude", "phase"),
            )
            for one in benches
        )
        settings = TrainingSettings(basis_steps=30, exact_steps=0)
        model = runner.run(train, None, Training(dataset.training, driven, settings))
        # These two benches are the same one, under two names.
        renamed = replace(model, calibration=replace(driven, provenance=direct.provenance))
        expected, found = (
            runner.run(evaluate, one, Evaluation(its, dataset.test[:21])).bench
            for one, its in zip(benches, (renamed, model), strict=True)
        )

    pairs = list(zip(direct.responses, driven.responses, strict=True))
    amplitude = max(np.abs(a.amplitude - b.amplitude).max() for a, b in pairs)
    # Phase means little where there is no light, and its zero is arbitrary.
    phase_rad = max(np.ptp((a.phase_rad - b.phase_rad)[a.amplitude > 0.3]) for a, b in pairs)
    power = np.abs(found.powers - expected.powers).max() / expected.powers.max()
    print(
        f"\nLargest differences: amplitude {amplitude:.4f}, phase {phase_rad:.4f} rad, detector "
        f"power {power:.2%}. Accuracy: {expected.accuracy:.3f} direct, {found.accuracy:.3f} driven."
    )
    assert amplitude < 0.02 and phase_rad < 0.05 and power < 0.02
    assert np.sum(found.answers != expected.answers) <= 1
    assert found.accuracy > 0.6
    assert Record(runner.written[-1]).header["nature"] == "emulated"
