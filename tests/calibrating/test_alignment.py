import dataclasses

import numpy as np
import pytest

from calibration import drift
from calibration.alignment import align
from calibration.alignment.advice import advise
from calibration.drift import check_drift
from calibration.fitting import fit_model
from calibration.fitting.routine import FitJudged
from calibration.in_place import calibrate_in_place
from calibration.sweeps import CalibrationInputs, GreyLevelSampling, blank_calibration
from labctl.bench import open_bench, simulated_config
from labctl.core.errors import MeasurementError
from labctl.core.geometry import Geometry
from labctl.data import load_dataset
from labctl.measurement.classification import Evaluation, evaluate
from labctl.measurement.monitor.causes import DeadPanel
from labctl.measurement.photometer import NoLight
from labctl.optics.alignment import Alignment, CameraPose, PanelPose
from labctl.optics.twin import Twin
from labctl.runs import Notice, RunContext
from labctl.training import Training, TrainingSettings, train
from sim_backends import world
from tests.support import (
    TINY,
    of_type,
    position_error_px,
    tiny_bench,
    true_curves,
    true_responses,
    world_of,
)

SEED = 3
TWO_LAYERS = TINY.replace(gaps_m=(0.08,) * 3)


def shift_panel(monkeypatch, slm, by_px):
    """Benches opened from now on have that panel moved."""
    draw = world.draw_truth

    def moved(*arguments):
        truth = draw(*arguments)
        panels, mounting = list(truth.panels), truth.panels[slm].mounting
        mounting = dataclasses.replace(mounting, shift_px=tuple(np.add(mounting.shift_px, by_px)))
        panels[slm] = dataclasses.replace(panels[slm], mounting=mounting)
        return dataclasses.replace(truth, panels=tuple(panels))

    monkeypatch.setattr(world, "draw_truth", moved)


@pytest.fixture(scope="module")
def fitted():
    events = []
    run = RunContext([events.append])
    with tiny_bench("typical", SEED) as bench:
        aligned = align(bench, CalibrationInputs(true_curves(bench)), run)
        calibration = fit_model(bench, CalibrationInputs(aligned), run)
    return calibration, world_of(bench).truth, of_type(events, FitJudged)


def test_alignment_at_full_size_on_the_harshest_bench_with_a_panel_far_off(run, monkeypatch):
    shift_panel(monkeypatch, 3, (-70, 90))
    with open_bench(simulated_config("harsh", 7)) as bench:
        found = align(bench, CalibrationInputs(true_curves(bench)), run).alignment
    truth = world_of(bench).truth
    first = truth.panels[0].mounting
    parts = [*(panel.mounting for panel in truth.panels), truth.camera]
    for pose, part in zip((*found.panels, found.camera), parts, strict=True):
        assert np.array_equal(np.logical_xor(pose.flips, first.flips), part.flips)
        handedness = -1 if sum(first.flips) == 1 else 1
        assert handedness * pose.roll_rad == pytest.approx(part.roll_rad - first.roll_rad, abs=2e-3)
    assert position_error_px(found, truth) < 0.25
    assert found.gaps_m == pytest.approx(truth.gaps_m, abs=4e-3)
    assert found.beam.curvature_per_m == pytest.approx(truth.beam_curvature_per_m, abs=0.03)
    assert found.beam.diameter_m == pytest.approx(truth.beam_diameter_m, rel=0.06)


def test_the_fit_improves_frames_that_it_did_not_see(fitted):
    calibration, truth, judged = fitted
    mismatches = {case.case: case.mismatch for case in judged}
    assert calibration.alignment.mismatch == mismatches["after"] < mismatches["before"]
    assert mismatches["camera position, roll and scale"] > 2 * mismatches["after"]
    assert position_error_px(calibration.alignment, truth) < 0.1


def test_alignment_restores_the_accuracy_that_the_faults_took(fitted, run):
    digits = load_dataset(None, [1, 2, 7], TINY.input_px)
    settings, accuracies = TrainingSettings(basis_steps=25, exact_steps=0), []
    with tiny_bench("typical", SEED) as bench:
        for calibration in (true_curves(bench), fitted[0]):
            model = train(None, Training(digits.training, calibration, settings), run)
            accuracies.append(evaluate(bench, Evaluation(model, digits.test[:45]), run).accuracy)
    assert accuracies[0] < 0.7 and accuracies[1] > 0.88


def test_the_drift_check_is_quiet_until_something_moves(fitted, run, events, monkeypatch):
    params = CalibrationInputs(fitted[0])
    with tiny_bench("typical", SEED) as bench:
        assert check_drift(bench, params, run).steady
        bench.turn("analyser2", np.radians(150))
        assert not check_drift(bench, params, run).steady
    shift_panel(monkeypatch, 2, (0, 2))
    with tiny_bench("typical", SEED) as bench:
        assert check_drift(bench, params, run).moved_px == pytest.approx([0, 0, 2, 0], abs=0.5)
    assert of_type(events, Notice)[-1].text.startswith("SLM2 has moved")
    # Too far for one frame to confirm, so this panel is searched for.
    shift_panel(monkeypatch, 1, (-9, 0))
    with tiny_bench("typical", SEED) as bench:
        assert check_drift(bench, params, run).moved_px == pytest.approx([0, 9, 2, 0], abs=0.5)
    with tiny_bench("typical", SEED, dead_slms=[3]) as bench:
        assert np.isnan(check_drift(bench, params, run).moved_px).tolist() == [0, 0, 0, 1]
    assert "SLM3 does not show its pattern" in of_type(events, Notice)[-1].text


def test_the_speckle_tells_a_steered_hologram_from_a_moved_panel(fitted, run, monkeypatch):
    params, measure_moves = CalibrationInputs(fitted[0]), drift.measure_moves

    def steered(*arguments):
        moves_px, errors_px = measure_moves(*arguments)
        moves_px[:2] += 0.6
        return moves_px, errors_px

    monkeypatch.setattr(drift, "measure_moves", steered)
    monkeypatch.setattr(drift, "_MISMATCH_RISE", 1)  # As on a rough bench, no rise stands out.
    with tiny_bench("typical", SEED) as bench:
        found = check_drift(bench, params, run)
    assert found.steady and found.moved_px.max() > 0.7
    shift_panel(monkeypatch, 2, (0, 1))
    with tiny_bench("typical", SEED) as bench:
        assert not check_drift(bench, params, run).steady


def test_the_drift_check_allows_for_the_gains_that_the_twin_knows(fitted, run, monkeypatch):
    calibration, take_probe = fitted[0], drift.take_probe
    fringes = np.tile(np.sin(np.arange(80, dtype=np.float32) / 3), (80, 1))
    twin = dataclasses.replace(Twin.blank(TINY, calibration.alignment, (80, 80)), gains=fringes)

    def through_fringes(bench, *arguments):
        probe, spec = take_probe(bench, *arguments), bench.camera.spec
        shape = np.array(probe.frame.shape)
        bins = np.moveaxis(np.indices(shape), 0, -1) - (shape - 1) / 2
        plane_m = calibration.alignment.sensor_to_plane(bins * spec.pixel_m * spec.shape / shape)
        cells = np.moveaxis(np.floor(plane_m / TINY.cell_m).astype(int), -1, 0)
        gains = twin.amplitude_gains(*cells).numpy() ** 2
        return dataclasses.replace(probe, frame=probe.frame * gains)

    def checked(known):
        with tiny_bench("typical", SEED) as bench:
            return check_drift(bench, CalibrationInputs(known), run)

    monkeypatch.setattr(drift, "take_probe", through_fringes)
    assert checked(calibration.with_steps("twin", twin=twin)).steady
    assert not checked(calibration).steady


@pytest.mark.parametrize("slm", range(4))
def test_a_dead_panel_is_named(run, slm):
    with tiny_bench("typical", dead_slms=[slm]) as bench:
        with pytest.raises(DeadPanel, match=f"SLM{slm} "):
            align(bench, CalibrationInputs(true_curves(bench)), run)
        assert bench.camera.is_open


def send_through(slm, change):
    """As a fault between the computer and the liquid crystal would."""
    write = slm._write
    slm._write = lambda levels: write(np.ascontiguousarray(change(levels)).astype(np.uint8))


def test_a_fifth_of_the_drive_from_one_side_spoils_neither_curves_nor_alignment(run):
    with tiny_bench("typical", 5) as bench:
        for slm in bench.slms:
            send_through(slm, lambda levels: np.rint(0.8 * levels + 0.2 * np.roll(levels, 1, 1)))
        start = CalibrationInputs(blank_calibration(bench), GreyLevelSampling(levels=24))
        found = align(bench, CalibrationInputs(calibrate_in_place(bench, start, run)), run)
        for ours, true in zip(found.responses[1:], true_responses(bench)[1:], strict=True):
            assert np.std(ours.phase_rad - true.phase_rad) < 0.08
    # The patterns truly lie a fifth of a pixel aside, and the flips decide to which side.
    assert position_error_px(found.alignment, world_of(bench).truth) < 0.3


def enlarged(levels):
    kept = np.rint(39.5 + (np.arange(80) - 39.5) / 1.25).astype(int)
    return levels[np.ix_(kept, kept)]


@pytest.mark.parametrize(
    ("slm", "change", "words"),
    [
        (1, np.transpose, "SLM1 is on its side"),
        (2, enlarged, r"SLM2 looks 1\.[12]. times as high"),
        (1, lambda levels: np.sort(levels[:, :1], 0).repeat(80, 1) | levels[:1], "SLM1 changes"),
    ],
)
def test_a_panel_that_shows_something_else_is_named(run, slm, change, words):
    with tiny_bench("typical", 1, TWO_LAYERS) as bench:
        send_through(bench.slms[slm], change)
        with pytest.raises(MeasurementError, match=words):
            align(bench, CalibrationInputs(true_curves(bench)), run)


def test_panels_in_the_wrong_order_are_named(run):
    with tiny_bench("typical", 1, TWO_LAYERS) as bench:
        known, (first, second, third) = true_curves(bench), bench.slms
        bench.slms = first, third, second
        swapped = known.with_steps(responses=tuple(known.responses[i] for i in (0, 2, 1)))
        with pytest.raises(MeasurementError, match="SLM2 comes before SLM1"):
            align(bench, CalibrationInputs(swapped), run)


def test_a_curve_with_the_wrong_sign_is_named(run):
    with tiny_bench("typical", 1, TWO_LAYERS) as bench:
        known = true_curves(bench)
        *others, last = known.responses
        mirrored = (*others, dataclasses.replace(last, phase_rad=-last.phase_rad))
        with pytest.raises(MeasurementError, match="SLM2 runs the other way"):
            align(bench, CalibrationInputs(known.with_steps(responses=mirrored)), run)


def test_a_blocked_beam_is_named(run):
    with tiny_bench("harsh", beam_blocked=True) as bench, pytest.raises(NoLight, match="blocked"):
        align(bench, CalibrationInputs(true_curves(bench)), run)


def test_advice_says_what_to_move_which_way_and_how_far():
    nominal, pose = Alignment.nominal(Geometry()), PanelPose()
    assert advise(nominal, Geometry()) == []
    faulty = nominal.replace(
        camera=CameraPose(axis_m=(0, -1.5e-3)),
        panels=(pose, PanelPose(axis_px=(300, 0)), PanelPose(roll_rad=np.radians(2)), pose),
        gaps_m=(0.2794, 0.2794, 0.2794, 0.33),
    )
    wanted = [
        "Move the camera 1.5 mm towards the left",
        "Move SLM1 10.8 mm towards the bottom",
        "Turn SLM2 by 2.0° anticlockwise",
        "Move the camera 51 mm towards SLM3",
    ]
    advice = advise(faulty, Geometry())
    assert [text[: len(start)] for text, start in zip(advice, wanted, strict=True)] == wanted
