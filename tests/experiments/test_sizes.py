"""The sizes of the image and the masks belong to a training."""

import numpy as np
import pytest
import torch

from labctl.bench import load_bench_config, save_bench_config, simulated_config
from labctl.core.errors import InputError
from labctl.core.geometry import Geometry
from labctl.models.calibration import Calibration
from labctl.optics.response import GREYS, Response
from labctl.optics.twin import Twin
from labctl.optics.wavefronts import MODES, wavefront_rad
from labctl.training.sizes import sized

IDEAL = Response(np.ones(256), 2 * np.pi * GREYS / 256)


def sides(geometry):
    return geometry.input_px, geometry.largest_window_px


@pytest.mark.parametrize(
    ("geometry", "labels", "given", "expected"),
    [
        ({}, 3, {}, (100, 260)),
        ({}, 4, {}, (56, 128)),
        ({}, 4, {"effort": "full"}, (56, 144)),
        ({"input_px": 100}, 10, {}, (100, 260)),
        ({"window_px": 260}, 10, {"input_px": 28}, (28, 260)),
        ({}, 3, {"input_px": 28, "window_px": 96}, (28, 96)),
        ({}, 10, {"earlier": Geometry()}, (100, 260)),
        # Smaller masks of such fine pixels could not focus on a detector.
        ({"pitch_m": 8e-6}, 10, {}, (100, 260)),
    ],
)
def test_only_sizes_that_nobody_gave_are_chosen_and_the_user_is_told(
    geometry, labels, given, expected
):
    said = []
    assert sides(sized(Geometry(**geometry), labels, **given, say=said.append)) == expected
    assert bool(said) == (expected[0] == 56)


def test_an_image_larger_than_the_masks_is_refused():
    with pytest.raises(InputError, match="--input-px"):
        sized(Geometry(), 3, window_px=96)


@pytest.mark.parametrize(("given", "expected"), [({}, (56, 128)), ({"input_px": 100}, (100, 260))])
def test_files_remember_whether_a_size_was_given(tmp_path, given, expected):
    save_bench_config(simulated_config(geometry=Geometry(**given)), tmp_path / "bench.toml")
    geometry = load_bench_config(tmp_path / "bench.toml").geometry.replace(fill_factor=0.6)
    Calibration.from_response(IDEAL, geometry).save(tmp_path / "bench.calibration")
    assert sides(sized(Calibration.load(tmp_path / "bench.calibration").geometry, 10)) == expected


def test_smaller_masks_keep_the_wavefronts_and_the_twin_of_their_part_of_the_panels():
    rng, large = np.random.default_rng(0), Geometry(input_px=24, window_px=48)
    blank = Calibration.from_response(IDEAL, large)
    poses = [
        pose.replace(wavefront_rad=tuple(rng.normal(size=len(MODES))))
        for pose in blank.alignment.panels
    ]
    alignment = blank.alignment.replace(panels=poses)
    twin = Twin.blank(large, alignment, (8, 8))
    twin.screens[:] = rng.normal(size=twin.screens.shape)
    known = blank.with_steps("align", "fit", alignment=alignment).with_steps("twin", twin=twin)

    small = known.for_geometry(sized(large, 3, 24, 32))

    assert set(small.provenance.steps) == {"align", "fit", "twin"}
    assert np.array_equal(small.twin.screens, twin.screens[:, 8:-8, 8:-8])
    for before, after in zip(poses, small.alignment.panels, strict=True):
        whole, part = (
            wavefront_rad(torch.tensor(pose.wavefront_rad), span_px)
            for pose, span_px in ((before, 48), (after, 32))
        )
        assert (whole[8:-8, 8:-8] - part).std() < 1e-4
