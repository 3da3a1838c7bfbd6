"""Each routine sees only the device interfaces, and is judged against the hidden truth."""

import numpy as np
import pytest

from calibration.amplitude import calibrate_amplitude
from calibration.angles import search_angles
from calibration.in_place import CurvesCompared, calibrate_in_place
from calibration.input_phase import calibrate_input_phase
from calibration.phase import calibrate_phase
from calibration.quality import judge
from calibration.smoothing import smooth_curve
from calibration.sweeps import CalibrationInputs, GreyLevelSampling, blank_calibration
from labctl.bench import open_bench, simulated_config
from labctl.measurement.monitor.causes import DeadPanel
from labctl.measurement.photometer import NoLight
from labctl.models.feasibility import input_warnings
from labctl.models.input_modes import input_table
from labctl.models.model import Model, levels_shape
from labctl.optics.response import Response
from tests.support import (
    SMALL,
    TINY,
    of_type,
    sigmoid_response,
    small_bench,
    tiny_bench,
    true_curves,
    true_responses,
)

SPARSE = GreyLevelSampling(levels=17, readings=2)


def assert_close_to_truth(calibration, bench):
    for slm, (found, true) in enumerate(
        zip(calibration.responses, true_responses(bench), strict=True)
    ):
        assert np.abs(np.abs(found.transmission) - true.amplitude).max() < 0.01
        if slm:
            assert np.sqrt(np.mean((found.phase_rad - true.phase_rad) ** 2)) < 0.05


@pytest.mark.parametrize(("preset", "seed"), [("ideal", 2), ("typical", 4)])
def test_meter_and_fringes_recover_the_curves_and_their_signs(run, preset, seed):
    with small_bench(preset, seed) as bench:
        found = calibrate_amplitude(bench, CalibrationInputs(blank_calibration(bench), SPARSE), run)
        found = calibrate_phase(bench, CalibrationInputs(found, SPARSE), run)
        assert {np.sign(r.phase_rad[-1]) for r in true_responses(bench)[1:]} == {-1, 1}
        assert_close_to_truth(found, bench)


def test_curves_measured_in_place_need_no_rearranging_and_no_earlier_curves(run, events):
    with tiny_bench("typical", 2) as bench:
        requests = []
        bench.observer = requests.append
        earlier = true_curves(bench)
        blank = blank_calibration(bench).responses
        found = calibrate_in_place(
            bench, CalibrationInputs(earlier.with_steps(responses=blank)), run
        )
        assert_close_to_truth(found, bench)
    assert {type(request).__name__ for request in requests} <= {"BlockBeam", "FitFilter"}
    assert [compared.phase_rad > 1 for compared in of_type(events, CurvesCompared)[1:]] == [
        True
    ] * 3


def test_ripple_does_not_bend_the_phase_that_is_measured_in_place(run):
    # Without the swapped stripes, the first layer of this bench is out by 0.36 rad rms.
    with tiny_bench("rough", 1, TINY.replace(gaps_m=(0.08,) * 3)) as bench:
        inputs = CalibrationInputs(blank_calibration(bench), GreyLevelSampling(levels=24))
        found, truths = calibrate_in_place(bench, inputs, run).responses, true_responses(bench)
    for ours, truth in zip(found[1:], truths[1:], strict=True):
        assert np.std(ours.phase_rad - truth.phase_rad) < 0.1


@pytest.mark.parametrize(("preset", "seed"), [("ideal", 1), ("harsh", 2)])
def test_slm0s_phase_lies_in_the_range_that_fits(run, preset, seed):
    with open_bench(simulated_config(preset, seed)) as bench:
        known = true_curves(bench)
        flat = Response(known.responses[0].amplitude, np.zeros(256))
        start = known.with_steps(
            encoding=known.encoding.replace(phase_rad=0), responses=(flat, *known.responses[1:])
        )
        found = calibrate_input_phase(bench, CalibrationInputs(start), run)
    lowest, highest = found.encoding.phase_range_rad
    assert lowest < known.encoding.phase_rad < highest < lowest + 0.5
    # The levels in between, which grey-scale inputs use.
    measured, true = (input_table(one, "grey").transmissions for one in (found, known))
    assert np.abs(measured - true).max() < (0.02 if preset == "ideal" else 0.15)


def test_the_angle_search_rescues_a_badly_set_bench(run):
    config = simulated_config("typical", 1, SMALL).replace(
        angles_deg={"analyser0": 100, "plate1": 0, "analyser2": 20, "plate3": 30},
        mounts={"plate1": {"driver": "simulated"}},
    )
    with open_bench(config) as bench:
        before = [judge(slm, response) for slm, response in enumerate(true_responses(bench))]
        found = search_angles(bench, CalibrationInputs(true_curves(bench)), run)
        after = [judge(slm, response) for slm, response in enumerate(true_responses(bench))]
    assert before[0].contrast < 10 and after[0].contrast > 500
    assert min(verdict.phase_range_rad for verdict in before[1:]) < np.pi
    assert min(verdict.phase_range_rad for verdict in after[1:]) > 1.35 * np.pi
    assert (len(found.angles_deg), list(found.provenance.steps)) == (8, ["angles"])


def test_the_angle_search_finds_phase_for_a_phase_input(run):
    across_the_crystal = {"polariser0": 135, "analyser0": 45}
    config = simulated_config("typical", 1, SMALL.replace(gaps_m=(0.14, 0.14)))

    def warnings(bench):
        curves = true_curves(bench)
        blank = np.zeros(levels_shape(curves.geometry), np.uint8)
        return input_warnings(Model(blank, (), (), curves, input_mode="phase"))

    with open_bench(config.replace(angles_deg=across_the_crystal)) as bench:
        assert "too little phase" in warnings(bench)[0]
        search_angles(bench, CalibrationInputs(true_curves(bench), input_mode="phase"), run)
        assert not warnings(bench) and judge(0, true_responses(bench)[0]).contrast > 300


def test_intervals_cover_noisy_curves_about_as_often_as_they_say():
    rng, greys, truth = (
        np.random.default_rng(0),
        np.arange(0.0, 256, 8),
        sigmoid_response().phase_rad,
    )
    covered = []
    for _ in range(30):
        noisy = truth[::8] + rng.normal(0, 0.03, len(greys))
        values, intervals = smooth_curve(greys, noisy, np.full(len(greys), 0.03))
        covered.append(np.abs(values - truth) <= intervals)
    assert 0.9 <= np.mean(covered) <= 0.99


def test_the_verdict():
    full = judge(1, Response(np.ones(256), np.linspace(0, -2.55 * np.pi, 256) * 1.001))
    assert (full.grade, full.two_pi_grey) == ("good", 200)
    short = judge(1, sigmoid_response(2.0))
    assert (short.grade, short.two_pi_grey) == ("poor", -1)
    assert "saturated" in judge(1, sigmoid_response(), saturated_share=0.2).text()
    assert judge(0, sigmoid_response()).contrast == pytest.approx(3.84, abs=0.01)


@pytest.mark.parametrize("step", [calibrate_amplitude, calibrate_phase, calibrate_in_place])
def test_a_blocked_beam_stops_the_routine(run, step):
    with small_bench("typical", beam_blocked=True) as bench, pytest.raises(NoLight):
        step(bench, CalibrationInputs(true_curves(bench), SPARSE), run)


@pytest.mark.parametrize(("step", "slm"), [(calibrate_amplitude, 0), (calibrate_phase, 1)])
def test_a_dead_panel_is_named(run, step, slm):
    with small_bench(dead_slms=[slm]) as bench, pytest.raises(DeadPanel, match=f"SLM{slm} "):
        step(bench, CalibrationInputs(true_curves(bench), GreyLevelSampling(levels=8)), run)
