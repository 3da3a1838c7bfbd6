"""Align benches that were put down by eye, by the window's words alone, and then prepare them.

Run it as `python -m pytest -n0 -s tests/full_size/by_hand.py`. Most of the time goes to `prepare`.
"""

import math

import numpy as np
import pytest

from labctl import Runner, workflows
from labctl.bench.templates import TEMPLATES
from tests.by_hand import first_day_config, put_down_by_eye, true_offsets_m, true_rolls_rad
from tests.gui.conftest import collect_on_this_thread, desk, start  # noqa: F401
from tests.gui.hand import Hand
from tests.support import SMALL

GEOMETRIES = {"small": SMALL, "dmd-lcos": TEMPLATES["dmd-lcos"]}


@pytest.mark.parametrize(("layout", "seed"), [*(("small", n) for n in range(5)), ("dmd-lcos", 0)])
def test_following_the_window(desk, layout, seed, tmp_path):  # noqa: F811
    desk.connect_to(config := first_day_config("typical", seed, GEOMETRIES[layout]))
    for move in put_down_by_eye(desk.bench, seed):
        desk.session.command(lambda control, move=move: control.bench.move(move))
    desk.wait()
    hand = Hand(desk, seed)
    hand.align_everything()
    offset_m = np.abs(true_offsets_m(desk.bench)).max()
    roll_deg = math.degrees(np.abs(true_rolls_rad(desk.bench)[:-1]).max())
    print(f"\n{layout} {seed}: {dict(hand.moves)}, left {offset_m * 1e3:.2f} mm, {roll_deg:.2f}°")
    assert max(hand.moves.values()) <= 4

    spec = workflows.Prepare(bench=config, out=tmp_path / "a.model", validation_images=100)
    ended = []
    desk.session.station.worker.submit(
        lambda: workflows.run(spec, workflows.Lab(Runner(tmp_path), desk.bench)),
        ended.append,
        ended.append,
    )
    desk.qtbot.waitUntil(lambda: bool(ended), timeout=3_600_000)
    [found] = ended
    assert isinstance(found, dict), found
    print(f"model {found['model_accuracy']:.1%}, bench {found['bench_accuracy']:.1%}")
    assert found["bench_accuracy"] > 0.9
