"""The photometer never passes off an old frame as a new one."""

import itertools

import numpy as np
import pytest

from labctl.measurement.photometer import FrozenCamera, NoLight, Photometer
from tests.support import small_bench


@pytest.fixture
def bench():
    with small_bench("typical") as bench:
        bench.show(dict.fromkeys(range(len(bench.slms)), 0) | {0: 255})
        yield bench


@pytest.mark.parametrize("buffers", [1, 3])
def test_a_camera_that_goes_round_its_old_frames_is_frozen(bench, buffers):
    photometer, frames = Photometer(bench), []
    photometer.shoot()
    bench.camera.observer = lambda camera, frame: frames.append(frame)
    for _ in range(buffers):
        photometer.shoot()
    old = itertools.cycle(frames[-buffers:])
    bench.camera._grab = lambda: next(old).copy()
    with pytest.raises(FrozenCamera):
        photometer.shoot_as_set()


def test_a_camera_that_was_frozen_all_along_is_named(bench):
    frame = bench.camera.grab()
    bench.camera._grab = frame.copy
    with pytest.raises(FrozenCamera):
        Photometer(bench).shoot()


@pytest.mark.parametrize("frozen_for", [1, 3])
def test_a_lit_frame_that_the_camera_repeats_is_no_dark_frame(bench, frozen_for):
    old, grab = [Photometer(bench).shoot().counts // 3] * frozen_for, bench.camera._grab
    bench.camera._grab = lambda: old.pop().copy() if old else grab()
    with pytest.raises(FrozenCamera):
        Photometer(bench)


def test_a_camera_without_noise_may_repeat_itself_until_it_freezes(bench):
    camera, light = bench.camera, [np.tile(np.linspace(0, 4e5, 1440), (1080, 1))]
    camera._grab = lambda: (
        (5 + light[0] * camera.exposure_s * (not camera.world.blocked_by_hand)).clip(0, 1023)
    ).astype(np.uint16)
    photometer = Photometer(bench)
    first, second = photometer.shoot(), photometer.shoot()
    assert (first.counts == second.counts).all() and first.exposure_s == second.exposure_s
    light[0] *= 0
    with pytest.raises(NoLight):
        photometer.shoot()
    camera._grab = first.counts.copy
    with pytest.raises(FrozenCamera):
        photometer.shoot(), photometer.shoot()


def test_an_exposure_that_someone_else_has_changed_is_allowed_for(bench):
    photometer = Photometer(bench)
    before = photometer.shoot()
    bench.camera.set_exposure_s(before.exposure_s * 1.6)
    assert photometer.shoot_as_set().rate.mean() == pytest.approx(before.rate.mean(), rel=0.05)
