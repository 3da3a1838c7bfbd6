import math
from dataclasses import replace

import numpy as np
import pytest

from calibration.offsets import measure_offsets
from calibration.offsets.directions import Directions
from calibration.offsets.parts import Limits, PartOffset
from labctl import InputError, Runner, workflows
from labctl.bench import open_bench
from labctl.devices.operator import MovePart
from tests.by_hand import first_day_config, put_down_by_eye, true_offsets_m, true_rolls_rad
from tests.support import TINY_FOLDED, tiny_bench, world_of


def test_it_finds_every_part_of_a_restless_bench_that_was_put_down_by_eye(tmp_path):
    with open_bench(first_day_config("restless", 1)) as bench:
        for move in [*put_down_by_eye(bench, 1), MovePart(2, along_m=0.05)]:
            bench.move(move)
        lab = workflows.Lab(Runner(tmp_path), bench)
        found = workflows.run(workflows.MeasureOffsets(bench=bench.config), lab)
        world, true_m = world_of(bench), true_offsets_m(bench)
        assert found["frames"] == world.measurements <= 120 and world.shutter_blocking
        errors_m = np.linalg.norm([*found["offsets_m"], found["camera_offset_m"]] - true_m, axis=1)
        assert (errors_m < np.maximum(100e-6, 0.1 * np.linalg.norm(true_m, axis=1))).all()
        rolls_rad = [*found["rolls_rad"], found["camera_roll_rad"]]
        assert rolls_rad == pytest.approx(true_rolls_rad(bench), abs=math.radians(0.4))
        assert found["gaps_m"] == pytest.approx(world.truth.gaps_m, abs=0.015)
    assert {part["verdict"] for part in found["parts"]} == {"move it"}
    slides = ["towards the laser" in part["advice"] for part in found["parts"]]
    assert slides == [False, False, True, False, False]


@pytest.mark.parametrize(
    "move",
    [
        MovePart(None, up_m=2.6e-3),
        # The sensor then has an order of the pixel grid, which looks just like the beam.
        MovePart(None, right_m=4.2e-3),
        MovePart(None, up_m=20e-3),
        MovePart(2, up_m=20e-3),
    ],
)
def test_a_miss_gets_advice_and_no_number(move, run):
    with open_bench(first_day_config("typical", 1)) as bench:
        bench.move(move)
        parts = measure_offsets(bench, None, run).parts
        assert world_of(bench).shutter_blocking
    assert all((one.offset_m, one.roll_rad, one.gap_m) == (None,) * 3 for one in parts)
    assert "misses the camera" in parts[-1].advice()
    assert move.plane is None or "misses a panel" in parts[-1].advice()
    assert not any(letter.isdigit() for one in parts for letter in one.advice())


def test_a_panel_that_the_beam_passes_by_is_named_and_the_others_are_measured(run):
    with tiny_bench("typical", dead_slms=[2]) as bench:
        parts = measure_offsets(bench, None, run).parts
    assert [one.offset_m is None for one in parts] == [False, False, True, False, False]
    assert "SLM2 misses the beam" in parts[2].advice() and parts[3].gap_m is None


def test_a_panel_that_cuts_off_most_of_the_beam_gets_no_number(run):
    with tiny_bench("typical") as bench:
        bench.move(MovePart(3, right_m=1.9e-3))
        parts = measure_offsets(bench, None, run).parts
    assert all(one.offset_m is None for one in parts) and "SLM3 misses" in parts[3].advice()


def test_screws_move_a_panel_with_all_its_passes_and_have_ends():
    with tiny_bench("ideal", geometry=TINY_FOLDED) as bench:
        bench.move(MovePart(1, up_m=1e-4))
        bench.move(MovePart(3, right_m=2e-4))
        expected_m = [(0, 0), (-1e-4, 0), (-1e-4, 0), (-1e-4, 2e-4), (0, 0)]
        assert true_offsets_m(bench) == pytest.approx(np.array(expected_m))
        for move in (MovePart(9), MovePart(None, up_m=1), MovePart(1, along_m=-1)):
            with pytest.raises(InputError):
                bench.move(move)
        assert true_offsets_m(bench) == pytest.approx(np.array(expected_m))


def test_a_lopsided_nudge_does_not_mislead_the_next():
    directions, part = Directions(4e-3), PartOffset(1, "SLM1", Limits((1e-3, 1e-3), 1, 1))
    directions.note(replace(part, offset_m=(2e-3, 0)))
    for up_and_right, offset_m in ((True, (2e-3, 1e-3)), (False, (2.6e-3, 0.4e-3))):
        assert directions.signs is None
        directions.nudged(up_and_right)
        directions.note(replace(part, offset_m=offset_m))
    assert directions.signs == (1, 1)
