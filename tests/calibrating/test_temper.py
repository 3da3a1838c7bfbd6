"""The temper is found through the devices alone, and judged against the hidden truth."""

from dataclasses import replace

import pytest

from calibration import CalibrationInputs, blank_calibration
from calibration.camera_references import CameraReferences
from calibration.monitored import monitored
from calibration.temper import learn_temper
from labctl.core.errors import BenchFault
from labctl.measurement.health import HealthChecked
from labctl.measurement.photometer import Photometer
from sim_backends import panel
from sim_backends.mishaps import Mishap
from sim_backends.presets import PRESETS
from tests.support import of_type, tiny_bench, true_curves, world_of


def tempered(bench, run):
    return learn_temper(bench, CalibrationInputs(blank_calibration(bench)), run)


@pytest.mark.parametrize(("rate_hz", "delay_s"), [(60, 0.035), (85, 0.4)])
def test_the_settling_the_flicker_and_the_shaking_are_found(run, monkeypatch, rate_hz, delay_s):
    unrest = replace(PRESETS["restless"].unrest, delay_s=delay_s)
    monkeypatch.setitem(PRESETS, "restless", replace(PRESETS["restless"], unrest=unrest))
    monkeypatch.setattr(panel, "FRAME_RATE_HZ", rate_hz)
    with tiny_bench("restless", 1) as bench:
        temper = tempered(bench, run).temper
        before_s = bench.camera.clock.now_s()
        bench.show(dict.fromkeys(range(4), 0))
        assert bench.camera.clock.now_s() - before_s == pytest.approx(max(temper.settle_s))
    for wait_s, true in zip(temper.settle_s, world_of(bench).truth.panels, strict=True):
        assert 1 < wait_s / (true.delay_s + 3 * true.response_time_s) < 2.5
    assert temper.period_s * rate_hz in (pytest.approx(1, rel=0.01), pytest.approx(2, rel=0.01))
    assert temper.optical_density > 0 and temper.flicker_left < 0.6 * temper.flicker
    assert temper.shake_m == pytest.approx(unrest.shake_rms_m, rel=0.4)


def test_a_still_bench_needs_no_filter(run):
    with tiny_bench("typical", 1) as bench:
        temper = tempered(bench, run).temper
    assert temper.period_s is None and temper.shake_m < 1e-6 and max(temper.settle_s) < 0.3


def test_a_wait_that_is_raised_in_the_bench_file_counts_again(run):
    with tiny_bench("typical", 1) as bench:
        measured_s = tempered(bench, run).temper.settle_s
        for index, stated_s in ((1, 2.0), (2, 0.0), (3, 0.3)):
            bench.slms[index].spec = replace(bench.slms[index].spec, settle_s=stated_s)
            before_s = bench.camera.clock.now_s()
            bench.show({index: 0})
            waited_s = bench.camera.clock.now_s() - before_s
            assert waited_s == pytest.approx(stated_s if index == 1 else measured_s[index])


def test_with_nobody_to_fit_a_filter_pairs_of_frames_cancel_the_flicker(run):
    with tiny_bench("restless", 1) as bench:
        bench.kept_darks = []
        Photometer(bench)
        del bench.devices["operator"]
        temper = tempered(bench, run).temper
    assert temper.optical_density == 0 and temper.flicker_left < 0.6 * temper.flicker


def test_shaking_is_no_alarm_and_a_bump_of_three_pixels_is(run, events):
    with tiny_bench("restless", 2) as bench:
        references = CameraReferences(bench, tempered(bench, run))

        def measure(_):
            return [bench.camera.grab() for _ in range(80)]

        monitored(bench, references, run, measure)
        assert all(check.good for check in of_type(events, HealthChecked))
        world_of(bench).schedule(Mishap(kind="bumped-camera", at=30, shift_m=(0, 0.11e-3)))
        with pytest.raises(BenchFault, match="camera was bumped"):
            monitored(bench, references, run, measure)


def test_a_last_panel_that_changes_a_faint_pattern_little_is_not_called_dead(run):
    with tiny_bench("restless", 319) as bench:
        tempered(bench, run)
        references = CameraReferences(bench, true_curves(bench))
        references.take()
        assert references.dead_panels({0: 1.3, 1: 1.0, 2: 0.5, 3: 0.25}) is None
        assert "SLM3" in str(references.dead_panels({0: 1.3, 1: 1.0, 2: 0.5, 3: 0.05}))
