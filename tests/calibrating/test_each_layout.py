"""Reduced forms of the layouts in `tests/full_size/layouts.py`, and layouts that cannot work."""

import re

import pytest

from calibration.alignment.layouts import check_layout
from calibration.steps import IN_PLACE_STEPS, REARRANGED_STEPS, steps_for
from labctl.bench import open_bench
from labctl.bench.templates import TEMPLATES, template_config
from labctl.core.errors import InputError
from labctl.core.geometry import Geometry
from labctl.devices import CameraSpec
from labctl.runs import Runner
from labctl.workflows import Calibrate, Lab, run
from tests.full_size.layouts import LAYOUTS, trial
from tests.support import TINY, TINY_CAMERA, TINY_FOLDED, tiny_config, world_of

RED = TINY.replace(wavelength_m=633e-9)
OTHER_CAMERA = TINY_CAMERA | {"shape": [320, 360], "pixel_m": 5.86e-6, "bit_depth": 12}
REDUCED = {
    "two-layers": (TINY.replace(gaps_m=(0.08,) * 3), TINY_CAMERA),
    "five-layers": (TINY.replace(gaps_m=(0.06,) * 6), TINY_CAMERA),
    "red-150mm": (RED.replace(gaps_m=(0.04,) * 4), OTHER_CAMERA),
    "red-400mm": (RED.replace(gaps_m=(0.1,) * 4), OTHER_CAMERA),
    "dmd-lcos": (TINY_FOLDED, TINY_CAMERA),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_cold_bench_without_a_meter_ends_up_agreeing_with_its_model(layout, tmp_path):
    geometry, camera = REDUCED[layout]
    config = tiny_config("typical", 4, geometry).replace(camera=camera, meter=None)
    # Short gaps leave the most near ties, and of 50 images three may go either way by chance.
    images = 150 if layout == "red-150mm" else 50
    found = trial(config, tmp_path, None, images=images, levels=24, basis_steps=20, exact_steps=0)
    assert found["steps"] == list(IN_PLACE_STEPS)
    assert found["mismatch"] < 0.3  # Beyond this, the fit warns.
    assert found["bench_accuracy"] >= 0.9
    assert found["bench_accuracy"] == pytest.approx(found["model_accuracy"], abs=0.041)


def test_a_full_calibration_takes_the_steps_that_the_devices_allow():
    five, folded = template_config("five-layers"), template_config("dmd-lcos")
    assert steps_for(five) == list(REARRANGED_STEPS)
    assert steps_for(five, angles=True) == ["angles", *REARRANGED_STEPS]
    assert steps_for(five.replace(meter=None), angles=True) == list(IN_PLACE_STEPS)
    assert steps_for(folded.replace(meter=five.meter), angles=True) == list(IN_PLACE_STEPS)


@pytest.mark.parametrize(
    ("geometry", "step", "words"),
    [
        (TINY, "amplitude", "needs a power meter"),
        (TINY_FOLDED, "angles", "no polarisers"),
        (TINY_FOLDED, "slm0-phase", "is a DMD"),
        (TINY_FOLDED, "phase", "SLM1 pass 1 is not"),
        (TINY.replace(gaps_m=(0.08, 0.08, 0.08, 0.01)), "align", "last gap at least 20 mm"),
        (TINY.replace(beam_diameter_m=4e-3), "align", "Narrow the beam"),
        (TINY.replace(gaps_m=(0.4,) * 4), "align", "shorten the gaps"),
    ],
)
def test_what_cannot_work_is_refused_before_the_first_frame(geometry, step, words, tmp_path):
    config = tiny_config(geometry=geometry).replace(meter=None)
    spec = Calibrate(bench=config, out=tmp_path / "out", steps=["in-place", step])
    with open_bench(config) as bench, pytest.raises(InputError, match=words):
        run(spec, Lab(Runner(tmp_path), bench))
    assert world_of(bench).measurements == 0


def test_the_remedies_that_a_refusal_names_would_do():
    for geometry in TEMPLATES.values():
        check_layout(geometry, CameraSpec())
    narrow = Geometry(beam_diameter_m=1.5e-3)
    with pytest.raises(InputError) as refusal:
        check_layout(narrow, CameraSpec())
    beam_mm, total_mm = map(float, re.findall(r"to ([\d.]+) mm", str(refusal.value)))
    check_layout(narrow.replace(beam_diameter_m=beam_mm / 1e3), CameraSpec())
    check_layout(narrow.replace(gaps_m=(total_mm / 4e3,) * 4), CameraSpec())
    with pytest.raises(InputError, match="Switch its binning off"):
        check_layout(TEMPLATES["dmd-lcos"], CameraSpec((100, 100), 40e-6))
