"""Grey and phase inputs through SLM0's curve, and the step that measures it."""

from dataclasses import replace

import h5py
import numpy as np
import pytest

from calibration.input_curve import calibrate_input_curve
from calibration.sweeps import CalibrationInputs, GreyLevelSampling
from labctl import workflows as w
from labctl.core import stamped
from labctl.models.calibration import Calibration
from labctl.models.feasibility import input_warnings
from labctl.models.input_modes import input_table
from labctl.models.model import Model
from labctl.optics.response import Response
from labctl.optics.twin import Twin
from labctl.runs import Runner
from tests.support import TINY, random_model, sigmoid_response, tiny_bench, tiny_config, true_curves


@pytest.mark.parametrize("span_rad", [5.0, -5.0, 2.0])
def test_with_a_bare_table_a_phase_input_takes_its_first_half_turn(span_rad):
    response = sigmoid_response(span_rad)
    table = input_table(Calibration.from_response(response), "phase")
    assert table.transmissions == pytest.approx(response.transmission[table.levels], abs=1e-6)
    last_rad = np.sign(span_rad) * min(np.pi, np.ptp(response.phase_rad))
    assert table.phases_rad == pytest.approx(np.linspace(0, last_rad, 256), abs=0.06)


def test_a_stored_phase_model_of_format_2_keeps_its_ideal_input(tmp_path):
    model, path = replace(random_model(), input_mode="phase"), tmp_path / "old.model"
    model.save(path)
    assert np.array_equal(Model.load(path).input_table.levels, model.input_table.levels)
    with h5py.File(path, "r+") as file:
        del file.attrs["ideal_input"]
        file.attrs["format_version"] = 2
        stamped.seal(file)
    Model.load(path).save(tmp_path / "again.model")
    found = Model.load(tmp_path / "again.model").input_table.transmissions
    assert found == pytest.approx(np.exp(1j * np.linspace(0, np.pi, 256)), abs=1e-6)


def test_the_step_measures_the_phase_that_was_a_guess_and_keeps_the_twin(run):
    def phase_model(calibration):
        return Model(np.zeros((3, 56, 56), np.uint8), (), (), calibration, input_mode="phase")

    with tiny_bench() as bench:
        true = true_curves(bench)
        unmeasured = Response(true.responses[0].amplitude, np.zeros(256))
        twin = Twin.blank(TINY, true.alignment, (56, 56))
        known = true.with_steps(
            "fit", "twin", twin=twin, responses=(unmeasured, *true.responses[1:])
        )
        found = calibrate_input_curve(
            bench, CalibrationInputs(known, GreyLevelSampling(levels=12)), run
        )
    assert "input-curve" in input_warnings(phase_model(known))[0]
    assert not input_warnings(phase_model(found)) and found.twin is not None
    levels = input_table(found, "phase").levels
    assert np.std((found.responses[0].phase_rad - true.responses[0].phase_rad)[levels]) < 0.06


@pytest.mark.parametrize("mode", ["grey", "phase"])
def test_prepare_measures_the_curve_and_runs_such_an_input(tmp_path, mode):
    given = {"curves": tmp_path / "known", "input_mode": mode, "validation_images": 30}
    spec = w.Prepare(bench=tiny_config(), out=tmp_path / "made.model", **given)
    *earlier, last = spec.calibration_steps(tiny_config())
    with tiny_bench() as bench:
        true = true_curves(bench)
    unmeasured = Response(true.responses[0].amplitude, np.zeros(256))
    true.with_steps(*earlier, responses=(unmeasured, *true.responses[1:])).save(spec.curves)
    figures = w.run(spec, w.Lab(Runner(tmp_path / "runs")))
    model = Model.load(spec.out)
    assert model.input_mode == mode and last in model.calibration.provenance.steps
    assert "started_from" in model.history  # It was retouched.
    assert not input_warnings(model) and figures["bench_accuracy"] > 0.8
