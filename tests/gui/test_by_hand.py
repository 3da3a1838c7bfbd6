"""The first day in the window: aligning by hand, requests, and the shutter throughout."""

import math

import numpy as np
import pytest

from gui.dialogs import OperatorDialog
from gui.widgets.beam_path import parts_for
from labctl.devices.operator import DoubleSlit, FarCamera, MeterBehind, MovePart, TurnOptic
from tests.by_hand import first_day_config, true_offsets_m, true_rolls_rad
from tests.gui.hand import Hand
from tests.support import SMALL, tiny_config, world_of

pytestmark = pytest.mark.gui

TWO_PLANES = SMALL.replace(gaps_m=(0.14, 0.14))
SHUTTER = {"driver": "simulated"}


def openings(desk, monkeypatch):
    """Counts the times that the shutter is told to open."""
    shutter, opened = desk.bench.shutter, []
    write = shutter._write_blocking

    def noting(blocking):
        if not blocking:
            opened.append(True)
        write(blocking)

    monkeypatch.setattr(shutter, "_write_blocking", noting)
    return opened


def test_an_unsteady_hand_that_follows_the_window_aligns_a_mirrored_bench(desk):
    """tests/full_size/by_hand.py does this with four planes, on five seeds, and prepares."""
    desk.connect_to(first_day_config("typical", 1, TWO_PLANES))
    truth = world_of(desk.bench).truth
    assert any(any(one.mounting.flips) for one in truth.panels)
    for move in (MovePart(1, 1.4e-3, -1.4e-3, math.radians(3)), MovePart(None, -1e-3, 1.1e-3)):
        desk.session.command(lambda control, move=move: control.bench.move(move))
    desk.wait()
    hand = Hand(desk, seed=1)
    hand.align_everything()
    assert max(hand.moves.values()) <= 4
    assert np.abs(true_offsets_m(desk.bench)).max() < 0.3 * SMALL.beam_diameter_m
    assert abs(true_rolls_rad(desk.bench)[1]) < math.radians(1)
    assert world_of(desk.bench).shutter_blocking


def test_no_step_of_the_first_day_opens_the_shutter_unasked_or_leaves_it_open(start, monkeypatch):
    desk = start()
    desk.connect_to(config := tiny_config().replace(shutter=SHUTTER))
    day, align, world = desk.window.first_day, desk.window.align, world_of(desk.bench)
    opened, titles = openings(desk, monkeypatch), []
    for _ in day.steps:
        titles.append(desk.go(day).step.title)
        desk.click(day.main)
        assert not day.step.part or (desk.window.page, align.part.key) == (align, day.step.part)
        desk.click(desk.go(day).done)
    assert titles == [step.title for step in day.steps]
    desk.go(align).part.choose("SLM1")
    desk.click(align.screws.turn)
    assert not opened and world.shutter_blocking

    def by_a_failure():
        monkeypatch.setattr(desk.bench.camera, "_grab", lambda: 1 / 0)

    for leave in (align.main.click, lambda: desk.go(day), desk.session.blank, by_a_failure):
        desk.go(align).part.choose("The beam")
        desk.click(align.main, wait=False)
        desk.wait(lambda: align.seen)
        assert not world.shutter_blocking
        leave()
        desk.wait()
        assert world.shutter_blocking and not align.pointer.number

    desk.click(desk.go(day).restart)
    desk.click(day.done)
    desk.window.leave()
    desk.wait(lambda: not desk.window.isVisible())
    again = start()
    assert again.session.bench.config == config
    assert again.go(again.window.first_day).step.title == titles[1]


def test_the_meter_holds_the_least_light_as_an_analyser_passes_extinction(desk):
    desk.connect_to(tiny_config().replace(shutter=SHUTTER))
    page, lights = desk.go(desk.window.align), []
    page.part.choose("analyser0")
    desk.click(page.main, wait=False)
    for angle_deg in (60, 135, 160):
        desk.type(page.angle, angle_deg)
        desk.click(page.turn, wait=False)
        desk.wait(lambda: page.seen)
        lights.append(page.meter.now)
    assert page.meter.least <= lights[1] < lights[2] < lights[0] <= page.meter.peak
    assert page.meter.least < 0.02 * page.meter.peak


def test_a_request_shows_the_beam_only_while_it_is_asked_to(desk, monkeypatch):
    desk.connect_to(tiny_config().replace(shutter=SHUTTER, operator=None))
    world, opened = world_of(desk.bench), openings(desk, monkeypatch)
    exposure_s = desk.session.bench.exposure_s
    for angle_rad, answer in enumerate(("yes", "no")):
        desk.session.command(lambda control, to=angle_rad: control.turn("plate1", to))
        dialog = desk.dialog(OperatorDialog)
        assert len(opened) == angle_rad and dialog.camera.is_empty
        assert "Shutter" in [part.name for part in dialog.drawing.parts()]
        desk.click(dialog.beam, wait=False)
        desk.wait(lambda d=dialog: not d.camera.is_empty and d.camera.counts.mean() > 30)
        assert not world.shutter_blocking
        desk.click(getattr(dialog, answer))
        assert world.shutter_blocking and desk.session.bench.exposure_s == exposure_s
        desk.wait(lambda: not desk.session.slm_frames[0].any())


def test_a_drawing_shows_what_its_request_says():
    for request in (DoubleSlit(2), FarCamera()):
        assert f" {parts_for(SMALL, request)[-1].distance} behind" in request.instruction
    parts = parts_for(SMALL, TurnOptic("plate1", 0), setup=MeterBehind(1), optical_density=2)
    assert [part.name for part in parts][-4:] == ["λ/2", "SLM1", "A", "Meter"]
    assert [part.name for part in parts if part.stressed] == ["λ/2"] and parts[1].name == "OD 2"


def test_patterns_for_the_eye_go_on_every_plane(connected):
    desk, page = connected, connected.go(connected.window.live)
    page.tabs.setCurrentIndex(1)
    page.patterns.slm.choose("All")
    for kind, different in (("crosshair", 1), ("rings", 1), ("window", 2), ("number", 4)):
        page.patterns.kind.choose(kind)
        desk.click(page.patterns.put)
        frames = desk.session.slm_frames.values()
        assert len({frame.tobytes() for frame in frames}) == different
        assert all(0 < np.mean(frame == 0) < 0.3 for frame in frames)
