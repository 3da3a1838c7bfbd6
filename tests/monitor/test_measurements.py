"""No measurement on a broken bench ends in a wrong number. These are the mishap trials in short."""

import dataclasses

import numpy as np
import pytest

from labctl.attacks.attacker import Queried
from labctl.core.errors import BenchFault, Cancelled
from labctl.measurement.classification import Evaluation, Measured, evaluate
from labctl.measurement.health import HealthChecked, SuspectReading
from labctl.measurement.monitor import monitor
from labctl.measurement.monitor.reader import CheckedReader
from labctl.models.bench_ensemble import BenchEnsemble
from labctl.models.model import Model, lay_out_detectors, levels_shape
from labctl.reports.health_figures import health
from labctl.runs import Notice, Record, RunContext, Runner
from sim_backends.mishaps import Mishap
from tests.full_size.mishaps import MISHAPS, Trials, make_model, remembering_light
from tests.support import TINY_FOLDED, of_type, tiny_bench, true_curves, world_of


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with remembering_light(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(monitor, "_LOOKS", 8)
        patch.setattr(monitor, "_STARTS", 1)
        yield tmp_path_factory.mktemp("monitor")


@pytest.fixture(scope="module")
def model(folder):
    return Model.load(make_model("typical", folder))


@pytest.fixture(scope="module")
def job(model):
    return Evaluation(model, model.dataset().test[:8])


@pytest.fixture(scope="module")
def trials(model, folder):
    return Trials("classify", "typical", model.path, folder, images=8)


def struck(name, at, **more):
    return tiny_bench("typical", mishaps=[MISHAPS[name][0] | {"at": at, **more}])


def when(events, kind, count, action):
    """A run that calls `action` once that many events of the kind have been displayed."""

    def follow(update):
        events.append(update)
        if isinstance(update, kind) and len(of_type(events, kind)) == count:
            action()

    return RunContext([follow])


@pytest.mark.parametrize(
    "name",
    ["frozen camera", "frozen input", "blank layer", "bumped camera", "laser off", "room light"],
)
def test_a_fault_in_the_last_images_stops_the_run_and_is_named(name, job, events):
    with tiny_bench("typical") as bench, pytest.raises(BenchFault, match=MISHAPS[name][1]):
        strike = Mishap(**MISHAPS[name][0])
        evaluate(bench, job, when(events, Measured, 6, lambda: world_of(bench).schedule(strike)))
    assert of_type(events, SuspectReading)[0].index == 5
    assert not of_type(events, HealthChecked)[-1].good


@pytest.mark.parametrize("name", ["frozen layer", "bumped camera", "nudged layer"])
def test_a_fault_from_the_very_start_is_found(name, job, run, events):
    with struck(name, 0) as bench, pytest.raises(BenchFault, match=MISHAPS[name][1]) as caught:
        evaluate(bench, job, run)
    assert getattr(caught.value, "small", False) == (name == "nudged layer")
    assert not of_type(events, Measured)


def test_a_user_may_accept_a_bench_that_has_moved(job, run, events):
    with struck("bumped camera", 0) as bench:
        bench.allow_drift = True
        evaluate(bench, job, run)
    assert any("camera has moved" in one.text for one in of_type(events, Notice))


def test_a_stopped_run_resumes_and_a_passing_fault_is_measured_again(trials):
    assert trials.strike("blank input", trials.frames - 3) == "stopped, and resumed"
    assert trials.strike("blank input", trials.frames - 3, lasts=9) == "measured again"


def test_a_run_does_not_resume_on_a_bench_that_is_still_moved(trials, job, tmp_path):
    unaligned = job.model.calibration.with_steps(outdates=["align"])
    job = Evaluation(dataclasses.replace(job.model, calibration=unaligned), job.images)
    runner = Runner(tmp_path)
    with struck("bumped camera", trials.frames - 3) as bench:
        with pytest.raises(BenchFault, match="camera has moved"):
            runner.run(evaluate, bench, job)
        with pytest.raises(BenchFault, match="not as it was"):
            runner.resume(runner.written[0], evaluate, bench, job)


def test_an_attack_takes_back_the_queries_of_a_passing_fault(model, folder):
    attacks = Trials("attack", "typical", model.path, folder, images=3)
    found, record, _ = attacks.run([MISHAPS["blank layer"][0] | {"at": 19, "lasts": 9}])
    assert (found == attacks.healthy).all()
    assert record.rows(SuspectReading)[0]["task"] == "Attacking"
    asked = [
        (row["index"], row["first_frame"] + frame)
        for row in record.rows(Queried)
        for frame in range(len(row["powers"]))
    ]
    assert len(asked) == len(set(asked)) == record.rows("Shown")[1]["frames"].sum()
    (plate,) = health(record)
    assert "Suspect readings" in plate.caption


def test_a_fault_between_two_checks_is_found_if_a_reading_stands_out(job, events):
    with tiny_bench("typical") as bench:
        # Two frames, since the first may be taken again at another exposure.
        brief = Mishap(kind="bumped-camera", lasts=2)
        evaluate(bench, job, when(events, Measured, 6, lambda: world_of(bench).schedule(brief)))
    assert [one.index for one in of_type(events, SuspectReading)] == [5, 6, 7]


def test_readings_that_were_set_aside_do_not_become_the_usual_distance(job, events):
    with tiny_bench("typical") as bench:
        images = job.model.inputs(job.images)[:3]
        reader = CheckedReader(bench, job.model, RunContext([events.append]))
        reader.detector_powers(images, "Healthy")
        bench.slms[2].fill(0)
        reader.detector_powers(images, "Found by a check")
        world_of(bench).schedule(Mishap(kind="bumped-camera", lasts=2))
        reader.detector_powers(images, "Between checks")
    tasks = {one.task for one in of_type(events, SuspectReading)}
    assert tasks == {"Found by a check", "Between checks"}


def test_a_panel_that_has_lost_its_frame_is_found_and_mended(job, trials, events):
    with tiny_bench("typical") as bench:
        found = evaluate(bench, job, when(events, Measured, 6, lambda: bench.slms[2].fill(0)))
    assert [one.index for one in of_type(events, SuspectReading)] == [5, 6, 7]
    assert found.accuracy == trials.healthy[0]


def test_a_dim_laser_only_gets_a_warning(job, trials, run, events):
    with struck("laser dim", trials.frames - 4) as bench:
        assert evaluate(bench, job, run).accuracy == trials.healthy[0]
    assert any("dimmed to 30%" in one.text for one in of_type(events, Notice))


def test_cancelling_keeps_the_readings_that_a_last_check_accepts(job, tmp_path):
    runner = Runner(tmp_path)
    runner.sinks.append(when([], Measured, 2, runner.cancel.set).display)
    with tiny_bench("typical") as bench, pytest.raises(Cancelled):
        runner.run(evaluate, bench, job)
    assert Record(runner.written[0]).row_counts["Measured"] == 2


def test_a_frozen_layer_is_found_where_masks_change(job, events):
    model, strike = job.model, Mishap(kind="frozen-slm", slm=3)
    other = dataclasses.replace(model, levels=model.levels[:, ::-1].copy())
    pair = BenchEnsemble(model.members + other.members, np.ones((2, 3), np.float32), {})
    with tiny_bench("typical") as bench, pytest.raises(BenchFault, match="SLM3 is frozen"):
        run = when(events, HealthChecked, 2, lambda: world_of(bench).schedule(strike))
        evaluate(bench, Evaluation(pair, job.images), run)


def test_a_camera_without_noise_on_another_layout_raises_no_false_alarm(run, events):
    rng = np.random.default_rng(0)
    with tiny_bench("ideal", geometry=TINY_FOLDED) as bench:
        sensor, calibration = world_of(bench).image_sensor, true_curves(bench)
        sensor._normals = np.zeros_like(sensor._normals)
        levels = rng.integers(0, 256, levels_shape(TINY_FOLDED), np.uint8)
        model = Model(levels, ("a", "b"), lay_out_detectors(2, calibration), calibration)
        images = (rng.random((4, *[TINY_FOLDED.input_px] * 2)) < 0.3).repeat(2, axis=0)
        images[-1] = False  # A blank image gives no light, and that is no fault.
        reader = CheckedReader(bench, model, run)
        reader.detector_powers(images, "Healthy")
        assert all(one.good for one in of_type(events, HealthChecked))
        world_of(bench).schedule(Mishap(kind="frozen-camera"))
        with pytest.raises(BenchFault, match="camera is frozen"):
            reader.detector_powers(images, "Frozen")


def test_a_harsh_but_healthy_bench_raises_no_false_alarm(folder):
    failed, nearest = Trials("classify", "harsh", make_model("harsh", folder), folder, 6).alarms(1)
    assert not failed and nearest < 1
