"""`prepare` on a small restless bench with no shutter and no meter, stopped once on the way."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from calibration.fitting.trust import FitNumber
from calibration.twin.routine import TwinJudged, TwinMap
from labctl import workflows as w
from labctl.bench import open_bench
from labctl.core.errors import Cancelled, InputError
from labctl.models.calibration import Calibration
from labctl.models.model import Model
from labctl.models.prediction import Predictor
from labctl.reports.record_figures import figures_of
from labctl.runs import Notice, Record, Runner
from labctl.runs.events import BenchChanged, FrameGrabbed, RunStarted
from tests.full_size.prepare import Stopwatch
from tests.support import TINY, of_type, tiny_config, true_curves

BENCH = tiny_config("restless", 7, TINY.replace(panel_shape=(96, 96))).replace(
    shutter=None, meter=None
)


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    folder, first, second = tmp_path_factory.mktemp("prepare"), [], []
    with open_bench(BENCH) as bench:
        true_curves(bench).save(curves := folder / "curves")
    spec = w.Prepare(bench=BENCH, out=folder / "day.model", curves=curves, validation_images=45)

    def stop_at_the_twin(update):
        if isinstance(update, RunStarted) and update.routine == "learn_twin":
            stopped.cancel.set()

    stopped = Runner(folder / "runs", [first.append, stop_at_the_twin])
    with pytest.raises(Cancelled):
        w.run(spec, w.Lab(stopped))
    with open_bench(BENCH) as bench:
        watch = Stopwatch(bench)
        runner = Runner(folder / "runs", [second.append, watch])
        figures = w.resume(stopped.written[-1], w.Lab(runner, bench))
    return SimpleNamespace(**locals())


def distance_from_bench(model, records):
    """The rms difference in the detectors' shares, on the test images."""
    rows = [one for one in map(Record, records) if one.routine == "evaluate"][-1].rows("Measured")
    lit = np.array([row["shown"] == model.calibration.encoding.bright_grey for row in rows])
    both = Predictor(model).powers(lit), np.array([row["powers"] for row in rows])
    predicted, measured = (powers / powers.sum(1, keepdims=True) for powers in both)
    return np.sqrt(np.mean((predicted - measured) ** 2))


def test_the_bench_agrees_with_the_model(day):
    assert day.figures["images"] == 45
    assert min(day.figures["bench_accuracy"], day.figures["model_accuracy"]) > 0.9
    assert Calibration.load(day.figures["calibration"]).twin is not None


def test_a_restless_bench_raises_no_alarm_and_its_temper_is_kept(day):
    calibration = Calibration.load(day.figures["calibration"])
    assert day.figures["alarms"] == 0 and calibration.temper.period_s is not None
    assert calibration.twin.haze[:, 1].sum() > 0.2
    assert day.bench.camera.clock.now_s() < day.figures["bench_seconds"] < 300
    record = next(one for one in map(Record, day.stopped.written) if one.routine == "learn_temper")
    assert "The bench's temper" in [figure.title for figure in figures_of(record)]


def test_a_stored_job_with_rounds_of_the_closed_loop_still_opens(day):
    assert w.Job.from_dict(day.spec.to_dict() | {"rounds": 3}) == day.spec


def test_it_is_the_learned_terms_that_make_it_agree(day):
    last = Model.load(day.spec.out)
    fitted = last.calibration.with_steps(outdates=["twin"])
    without = Model(last.levels, last.labels, last.detectors, fitted)
    with_them, without_them = (distance_from_bench(m, day.runner.written) for m in (last, without))
    # Both include the shaking and the flicker from frame to frame, which no twin can predict.
    assert with_them < 0.85 * without_them
    passes = of_type(day.second, TwinJudged)
    assert min(one.mismatch for one in passes) < 0.75 * passes[0].mismatch


def test_it_goes_on_where_it_stopped_and_counts_every_frame(day):
    routines = [one.routine for one in of_type(day.second, RunStarted)]
    assert "learn_twin" in routines and not {"align", "fit_model"} & set(routines)
    assert not list(day.folder.glob("*.progress"))
    grabbed = len(of_type(day.first + day.second, FrameGrabbed))
    assert day.figures["frames"] == grabbed
    assert day.watch.simulator_s > 0 and day.watch.seconds["learn_twin"] > 0


def test_it_states_its_frames_and_asks_for_handwork_first(day):
    events = day.second
    stated = next(one for one in of_type(events, Notice) if "camera frames" in one.text)
    assert events.index(stated) < events.index(of_type(events, RunStarted)[0])
    frames = int(stated.text.split(" camera frames")[0].split()[-1])
    assert 0.7 < len(of_type(events, FrameGrabbed)) / frames < 1.3
    later = events[[i for i, one in enumerate(events) if isinstance(one, RunStarted)][1] :]
    assert of_type(events, BenchChanged) and not of_type(later, BenchChanged)


def test_it_shows_what_it_has_found(day):
    numbers = {(one.part, one.quantity): one for one in of_type(day.first, FitNumber)}
    assert 0 < numbers["SLM2", "down"].error < 1 and numbers["SLM0", "gap behind"].unit == " mm"
    maps = {(one.part, one.quantity) for one in of_type(day.second, TwinMap)}
    assert {("SLM2", "amplitude"), ("SLM0", "crosstalk"), ("Camera", "gain")} <= maps
    record = next(one for one in map(Record, day.runner.written) if one.routine == "learn_twin")
    assert "Maps of the twin" in [figure.title for figure in figures_of(record)]


def test_a_knocked_panel_is_followed_into_a_new_model(day):
    knock = {"kind": "bumped-slm", "slm": 2, "shift_m": (5e-5, -7e-5), "at": 0}
    knocked = BENCH.replace(simulation=BENCH.simulation | {"mishaps": [knock]})
    firsts = day.spec.out, day.figures["calibration"]
    out, beside = (shutil.copy(one, one.with_stem("morning")) for one in firsts)
    spec = w.Prepare(bench=knocked, start=out, out=out, validation_images=45)
    figures = w.run(spec, w.Lab(Runner(day.folder / "runs")))
    assert figures["bench_accuracy"] > 0.9 and figures["frames"] <= 200 and not figures["alarms"]
    old, new = (Model.load(one).calibration.alignment.panels[2] for one in (day.spec.out, out))
    moved_px = np.hypot(*np.subtract(new.axis_px, old.axis_px))
    assert moved_px == pytest.approx(np.hypot(*knock["shift_m"]) / 36e-6, abs=0.5)
    # The new files take both names, and the first ones are kept.
    assert figures["calibration"] == beside
    assert Calibration.load(beside).identity == Model.load(out).calibration.identity
    kept = {path.read_bytes() for path in (day.folder / "earlier").iterdir()}
    assert kept == {path.read_bytes() for path in firsts}
    with pytest.raises(InputError, match="own curves and labels"):
        w.run(spec.replace(labels="0,1"), w.Lab(Runner(day.folder / "runs")))


def test_its_accuracy_is_of_images_that_chose_nothing(day):
    tested, model = Record(day.runner.written[-1]), Model.load(day.spec.out)
    unseen = model.dataset().test.first(45)
    assert tested.header["parameters"]["images"]["identity"] == unseen.summary()["identity"]
    assert tested.detail["bench"]["accuracy"] == day.figures["bench_accuracy"]


def test_a_defended_model_is_still_defended_after_a_retouch(day):
    lab, budget = w.Lab(Runner(day.folder / "runs")), 30
    defended, again = day.folder / "defended.model", day.folder / "again.model"
    w.run(w.Defend(model=day.spec.out, out=defended, budget=budget, steps=30, batch=96), lab)
    w.run(w.Prepare(bench=BENCH, start=defended, out=again, validation_images=6), lab)
    plain, before, after = (
        w.run(w.AttackModel(model=one, method="greedy", budget=budget, limit=90), lab)[
            "attacked_accuracy"
        ]
        for one in (day.spec.out, defended, again)
    )
    assert after > before - 0.1 > plain
    assert Model.load(again).history["defended"]["budget"] == budget
