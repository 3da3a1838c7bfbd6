from dataclasses import replace

import numpy as np
import pytest

from labctl import Calibration, InputError, Predictor
from tests.support import SMALL, random_model, sigmoid_response

MEASURED_M = (0.141, 0.139, 0.16, 0.14)
STEPS = {"amplitude", "phase", "align", "fit"}


@pytest.fixture
def measured():
    start = Calibration.from_response(sigmoid_response(), SMALL)
    start = replace(start, provenance=start.provenance.replace(bench="east", nature="real"))
    pose = start.alignment.panels[0].replace(axis_px=(2, 3), wavefront_rad=(0, 0, 1))
    alignment = start.alignment.replace(gaps_m=MEASURED_M, panels=[pose] * 4, mismatch=0.1)
    return start.with_steps(*STEPS, alignment=alignment)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("wavelength_m", 633e-9),
        ("pitch_m", 32e-6),
        ("fill_factor", 0.9),
        ("panel_shape", (600, 800)),
        ("gaps_m", (0.14, 0.14, 0.14, 0.15)),
    ],
)
def test_another_bench_is_refused_with_the_key_and_both_values(measured, key, value):
    with pytest.raises(InputError, match="calibrate and train again") as refusal:
        measured.check_fits(SMALL.replace(**{key: value}))
    assert all(f"{key} = {one}" in str(refusal.value) for one in (value, getattr(SMALL, key)))


@pytest.mark.parametrize(
    ("change", "lost"),
    [
        ({"detector_px": 8, "input_px": 40, "beam_diameter_m": 3e-3}, set()),
        ({"gaps_m": (0.14, 0.14, 0.1605, 0.14)}, set()),
        ({"gaps_m": (0.14, 0.14, 0.14, 0.2)}, {"align", "fit"}),
        ({"window_px": 120}, {"fit"}),
        ({"input_px": 60}, {"fit"}),
        ({"fill_factor": 0.9}, {"fit"}),
        ({"wavelength_m": 633e-9}, STEPS),
    ],
)
def test_an_edited_bench_file_outdates_only_what_it_must(measured, change, lost):
    edited = SMALL.replace(**change)
    carried = measured.for_geometry(edited)
    carried.check_fits(edited)
    assert carried.geometry == edited and set(carried.provenance.steps) == STEPS - lost
    assert (carried.identity == measured.identity) == (not lost)
    assert (carried.responses == measured.responses) == (lost != STEPS)


def test_measured_gaps_in_the_bench_file_and_other_choices_still_fit(measured):
    measured.check_fits(SMALL.replace(gaps_m=MEASURED_M, window_px=120, detector_px=8))
    resized = measured.for_geometry(SMALL.replace(window_px=120)).alignment
    assert resized.panels[1].wavefront_rad == () and resized.panels[1].axis_px == (2, 3)
    moved = measured.for_geometry(SMALL.replace(gaps_m=(0.14, 0.14, 0.14, 0.2))).alignment
    assert moved.gaps_m == (*MEASURED_M[:3], 0.2)


@pytest.mark.parametrize("change", [{"gaps_m": (0.1, 0.14, 0.2, 0.14)}, {"beam_diameter_m": 1e-3}])
def test_a_geometry_that_is_replaced_in_python_takes_effect(change):
    model, geometry = random_model(), SMALL.replace(**change)
    image = np.ones((48, 48), bool)
    replaced, fresh = (
        Predictor(replace(model, calibration=calibration)).pattern(image)
        for calibration in (
            replace(model.calibration, geometry=geometry),
            Calibration.from_response(sigmoid_response(), geometry),
        )
    )
    assert np.array_equal(replaced, fresh)
    assert not np.array_equal(replaced, Predictor(model).pattern(image))


def test_short_gaps_in_an_alignment_take_effect_between_rolled_panels():
    model, image = random_model(), np.ones((48, 48), bool)
    alignment = model.calibration.alignment
    panels = [pose.replace(roll_rad=0.005 * (slm % 2)) for slm, pose in enumerate(alignment.panels)]
    alignment = alignment.replace(gaps_m=(0.02,) * 4, panels=panels)
    predictor = Predictor(
        replace(model, calibration=model.calibration.with_steps(alignment=alignment))
    )
    direct = [predictor.pattern(image)[one.within(model.view)].sum() for one in model.detectors]
    assert predictor.powers(image[None])[0] == pytest.approx(direct, rel=0.02)
