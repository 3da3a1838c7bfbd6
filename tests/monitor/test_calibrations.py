"""The short form of tests/full_size/calibration_mishaps.py, and the steps on other layouts."""

import numpy as np
import pytest

from calibration import CalibrationInputs, GreyLevelSampling, blank_calibration
from calibration.amplitude import PowerSample, calibrate_amplitude
from calibration.angles import search_angles
from calibration.camera_references import CameraReferences
from calibration.meter_references import MeterReferences
from calibration.monitored import monitored
from calibration.phase import calibrate_phase
from calibration.sweeps import sweep_levels
from labctl.core.errors import BenchFault, InputError
from labctl.core.planes import PlaneOptions
from labctl.devices.operator import MeterBehind
from labctl.measurement.health import HealthChecked
from labctl.runs import Notice, RunContext
from sim_backends.mishaps import Mishap
from tests.full_size.calibration_mishaps import carry_out, geometry_for, judge, remembered
from tests.support import (
    TINY,
    TINY_FOLDED,
    of_type,
    tiny_bench,
    true_curves,
    true_responses,
    world_of,
)


@pytest.mark.parametrize(
    ("step", "mishap", "cause"),
    [
        ("amplitude", {"kind": "frozen-meter", "at": 60}, "meter is frozen"),
        ("amplitude", {"kind": "frozen-slm", "slm": 1}, "SLM1 does not change the light"),
        ("amplitude", {"kind": "laser-off", "at": 70}, "No light"),
        ("amplitude", {"kind": "laser-dim", "at": 70}, "laser has dimmed"),
        ("angles", {"kind": "frozen-slm", "at": 20}, "SLM0 does not change the light"),
        ("angles", {"kind": "frozen-slm", "slm": 1, "at": 73}, "SLM1 does not change the light"),
        ("slm0-phase", {"kind": "room-light", "at": 12}, "room's light"),
        ("phase", {"kind": "laser-hopping", "at": 25}, "hopping"),
        ("in-place", {"kind": "frozen-camera", "at": 20}, "camera is frozen"),
        ("align", {"kind": "bumped-camera", "at": 26}, "camera was bumped"),
        ("fit", {"kind": "blank-slm", "slm": 2, "at": 14}, "SLM2 does not change the light"),
        ("fit", {"kind": "bumped-slm", "slm": 2}, "no longer where `align` found them: SLM2"),
    ],
)
def test_a_fault_that_stays_stops_the_step_and_is_named(step, mishap, cause):
    assert cause in carry_out(step, "typical", 0, Mishap(**mishap))["error"]


@pytest.mark.parametrize(
    ("step", "mishap"),
    [
        ("amplitude", {"kind": "frozen-slm", "at": 50, "lasts": 20}),
        ("amplitude", {"kind": "room-light", "at": 40, "lasts": 30}),
        ("slm0-phase", {"kind": "laser-dim", "at": 10, "lasts": 8}),
        ("phase", {"kind": "frozen-slm", "slm": 1, "at": 24, "lasts": 14}),
    ],
)
def test_after_a_fault_that_passes_the_step_measures_again(step, mishap):
    assert not remembered(step, "harsh", 0)["repeated"]
    assert judge(step, "harsh", Mishap(**mishap))["verdict"] == "repeated"


def test_readings_of_a_broken_bench_stay_out_of_the_record():
    stored, sweep = [], GreyLevelSampling(levels=9, readings=2)
    dim = [{"kind": "laser-dim", "at": 24, "lasts": 14}]
    with tiny_bench("typical", 0, geometry_for("amplitude"), mishaps=dim) as bench:
        params = CalibrationInputs(blank_calibration(bench), sweep)
        calibrate_amplitude(bench, params, RunContext(store=stored.append))
    samples = [sample for sample in of_type(stored, PowerSample) if sample.slm == 0]
    references_w = [sample.readings_w.mean() for sample in samples if sample.reference]
    assert min(references_w) > 0.9 * max(references_w)
    assert [sample.grey for sample in samples if not sample.reference][:9] == sweep.greys


@pytest.fixture
def metered():
    with tiny_bench("typical", 0, geometry_for("amplitude")) as bench:
        plane = bench.geometry.beam_path[0]
        bench.arrange(MeterBehind(0, plane=plane))
        yield bench, MeterReferences(bench, plane, 4)


def test_a_panel_that_freezes_on_a_reference_at_the_very_end_is_found(metered, run):
    bench, references = metered

    def measure(_):
        bench.slms[0].fill(references.bright_grey)
        world_of(bench).schedule(Mishap(kind="frozen-slm", slm=0))
        bench.meter.read_power_w()

    with pytest.raises(BenchFault, match=r"frozen|does not change"):
        monitored(bench, references, run, measure)


def test_a_small_fault_that_ends_during_a_check_is_not_taken_for_noise(metered, run, monkeypatch):
    (bench, references), attempts = metered, []
    steady = references.read

    def dimmed_once(reference):
        monkeypatch.undo()
        bright_w, dim_w = steady(reference)
        return bright_w * (1 - 1.6 * references.tolerance) ** 2, dim_w

    def measure(_):
        if not attempts:
            monkeypatch.setattr(references, "read", dimmed_once)
        attempts.append(bench.meter.read_power_w())

    monitored(bench, references, run, measure)
    assert len(attempts) == 2


def test_a_step_that_fails_on_a_sound_bench_keeps_its_last_readings_to_show_why(metered):
    (bench, references), stored, attempts = metered, [], iter(range(9))

    def measure(run):
        bench.meter.read_power_w()
        run.say(f"Attempt {next(attempts)}")
        raise BenchFault("No fringes.")

    with pytest.raises(BenchFault, match="No fringes"):
        monitored(bench, references, RunContext(store=stored.append), measure)
    assert [one.text for one in of_type(stored, Notice) if "Attempt" in one.text] == ["Attempt 2"]


def test_a_noisy_meter_raises_no_false_alarm(metered, run, events, monkeypatch):
    (bench, references), rng = metered, np.random.default_rng(0)
    steady_w = bench.meter.read_power_w
    monkeypatch.setattr(bench.meter, "read_power_w", lambda: steady_w() * rng.normal(1, 0.02))
    monitored(bench, references, run, lambda _: [steady_w() for _ in range(500)])
    assert of_type(events, HealthChecked) and not of_type(events, Notice)


@pytest.mark.parametrize("spoilt", [0, 1, 2, 15, 32, 33, 34])
def test_a_sweep_mends_a_fault_that_is_too_short_for_the_monitor(spoilt):
    greys, count = GreyLevelSampling(levels=17).greys, iter(range(100))

    def read(grey, _):
        return (1 + grey / 255) * (0.3 if next(count) == spoilt else 1)

    def relative(samples, references):
        return 2 * samples / (references[:-1] + references[1:])

    values, _ = sweep_levels(read, greys, 0, relative, 0.015, RunContext(), "")
    assert values == pytest.approx(1 + np.array(greys) / 255)


def test_the_meter_and_the_slits_serve_a_dmd_and_a_reflective_panel(run):
    planes = TINY_FOLDED.planes[:2]
    geometry, asked = TINY_FOLDED.replace(planes=planes, gaps_m=TINY_FOLDED.gaps_m[:2]), []
    with tiny_bench("typical", 0, geometry) as bench:
        bench.observer, found = asked.append, blank_calibration(bench)
        with pytest.raises(InputError, match="no angles"):
            search_angles(bench, CalibrationInputs(found), run)
        for step in (calibrate_amplitude, calibrate_phase):
            found = step(
                bench, CalibrationInputs(found, GreyLevelSampling(levels=17, readings=2)), run
            )
        for ours, true in zip(found.responses, true_responses(bench), strict=True):
            assert ours.amplitude == pytest.approx(true.amplitude, abs=0.03)
        assert ours.phase_rad == pytest.approx(true.phase_rad, abs=0.1)
    words = " ".join(request.instruction for request in asked)
    assert "analyser" not in words and "polariser" not in words


def test_the_angles_behind_a_dmd_need_no_meter(run):
    geometry = TINY.replace(gaps_m=(0.08,) * 2, planes=(PlaneOptions(kind="dmd"), PlaneOptions()))
    with tiny_bench("typical", 0, geometry) as bench:
        del bench.devices["meter"]
        found = search_angles(bench, CalibrationInputs(blank_calibration(bench)), run)
    assert set(found.angles_deg) == {"plate1", "analyser1"}


@pytest.mark.parametrize(
    ("step", "preset", "mishap"),
    [
        ("slm0-phase", "typical", {"kind": "bumped-slm"}),
        ("phase", "harsh", {"kind": "bumped-camera", "at": 60, "lasts": 29}),
    ],
)
def test_a_bump_that_no_reference_shows_does_no_harm(step, preset, mishap):
    assert judge(step, preset, Mishap(**mishap))["verdict"] == "right"


def test_a_bump_during_the_drift_check_is_not_called_steady():
    found = carry_out("drift", "typical", 0, Mishap(kind="bumped-slm", slm=1, at=12))["result"]
    assert not found.steady and found.moved_px.argmax() == 1


def test_five_layers_that_pass_little_light_are_no_fault(run):
    with tiny_bench("typical", 4, TINY.replace(gaps_m=(0.06,) * 6)) as bench:
        bench.arrange(bench.setup)
        references = CameraReferences(bench, blank_calibration(bench))
        assert monitored(bench, references, run, lambda _: "done") == "done"


def test_room_light_that_floods_the_references_behind_a_filter_is_no_fault(run):
    def measure(_):
        bench.fit_filter(1)
        return [bench.camera.grab() for _ in range(11)]

    with tiny_bench("rough", 2) as bench:
        bench.arrange(bench.setup)
        references = CameraReferences(bench, true_curves(bench))
        assert len(monitored(bench, references, run, measure)) == 11
