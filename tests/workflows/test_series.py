"""Sweeps and the queue."""

import csv
import json
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import labctl
from labctl import workflows as w
from labctl.bench import save_bench_config
from labctl.bench.templates import template_config
from labctl.core.errors import Cancelled
from labctl.core.intervals import wilson
from labctl.runs import Notice, Progress
from labctl.workflows.series import results
from labctl.workflows.series.axes import read_axes
from labctl.workflows.series.bench_variants import varied_bench
from labctl.workflows.series.needs import person_needed
from labctl.workflows.series.points import Plan, Point
from labctl.workflows.series.sweeping import SweepProgress
from tests.cli.conftest import labctl as command  # noqa: F401
from tests.cli.helpers import as_json
from tests.support import random_model, tiny_config

TRAIN = {"curves": "c.csv", "geometry": "b.toml", "data": "d.npz", "basis_steps": 2}
OPTIONS = [word for k, v in TRAIN.items() for word in (f"--{k.replace('_', '-')}", v)]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch, digits):
    monkeypatch.chdir(tmp_path)
    Path("c.csv").write_text("grey,amplitude,phase_rad\n0,1,0\n128,1,3\n255,1,6")
    save_bench_config(tiny_config("ideal", 0), "b.toml")
    x, y = digits.test.pixels[:60], np.array([1, 2, 7])[digits.test.classes[:60]]
    np.savez("d.npz", x_train=x[:40], y_train=y[:40], x_test=x[40:], y_test=y[40:])


def lab_with(sink=lambda update, cancel: None, **more):
    cancel, seen = threading.Event(), []
    runner = labctl.Runner("runs", [seen.append, lambda update: sink(update, cancel)], cancel)
    return w.Lab(runner, **more), seen


def said(seen):
    return "\n".join(update.text for update in seen if isinstance(update, Notice))


def phase_sweep(*vary, **more):
    """A job that takes no time."""
    Path("p.txt").write_text("0 0\n255 1")
    base = {"job": "import_curves", "tables": ["p.txt"], "columns": ["grey,phase"]}
    return w.RunSweep(base=base | {"flat_amplitude": True}, vary=vary, out="s", **more)


def table(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_sweep_ends_as_a_table_and_a_plot_whatever_fails(command):  # noqa: F811
    vary = ("--vary", "layers=1,2,9", "--vary", "seed=0:2")
    result = command("sweep", "train", *OPTIONS, *vary, "--out", "s", "--json")
    rows = json.loads(result.out)["rows"]
    assert result.code == 1 and [row["layers"] for row in rows] == [1, 1, 2, 2, 9, 9]
    assert "layers is 9" in rows[4]["error"] and rows[4]["test_accuracy"] is None
    assert [len(labctl.Model.load(row["model"]).levels) for row in rows[:4]] == [1, 1, 2, 2]
    cells = [{k: "" if v is None else str(v) for k, v in row.items()} for row in rows]
    assert table("s/results.csv") == cells
    mean, pair = table("s/summary.csv")[0], [row["test_accuracy"] for row in rows[:2]]
    middle, over_seeds = np.mean(pair), stats.t.ppf(0.975, 1) * stats.sem(pair)
    low = middle - np.hypot(over_seeds, middle - wilson(middle, rows[0]["images"])[0])
    assert [float(mean[key]) for key in ("mean", "low")] == pytest.approx([middle, max(low, 0)])
    assert Path("s/plot.pdf").read_bytes().startswith(b"%PDF")


def test_a_sweep_resumes_but_never_with_a_stale_result(monkeypatch):
    monkeypatch.setattr("labctl.workflows.series.sweeping._summary", lambda *_: (None, None))

    def stop_after_one(update, cancel):
        if isinstance(update, SweepProgress) and update.rows:
            cancel.set()

    spec = phase_sweep("phase_unit=rad,furlongs,pi")
    with pytest.raises(Cancelled):
        w.run(spec, lab_with(stop_after_one)[0])
    assert len(table("s/results.csv")) == 1
    lab, seen = lab_with()
    found = w.run(spec, lab)
    assert [row["phase_range_rad"] for row in found["rows"]] == [1, None, np.pi]
    assert found["failed"] == 1 and "Point 1" not in said(seen)
    Path("p.txt").write_text("0 0\n255 2")
    assert w.run(spec)["rows"][0]["phase_range_rad"] == 2


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        (["sead=1"], "Did you mean seed"),
        (["seed"], "its values"),
        (["seed=1", "seed=2"], "twice"),
        (["labels=1,2,7"], "semicolons"),
        (["out=a,b"], "itself"),
        (["seed=-1"], "No point.*seed"),
    ],
)
def test_a_sweep_that_makes_no_sense_is_refused(vary, message):
    with pytest.raises(labctl.InputError, match=message):
        w.run(w.RunSweep(base={"job": "train", **TRAIN}, vary=vary, out="s"))
    assert not Path("s").exists()


def test_none_is_a_settings_default_unless_it_is_one_of_its_choices():
    vary = ["readout=none,linear", "grey_levels=none", "start=none"]
    first, _ = Plan(w.RunSweep(base={"job": "train", **TRAIN}, vary=vary, out="s")).outlines()
    assert (first.readout, first.grey_levels, first.start) == ("none", None, None)


def test_what_every_point_says_of_its_inputs_is_said_once_and_settings_are_shown_as_typed(
    command,  # noqa: F811
    monkeypatch,
):
    monkeypatch.setattr("labctl.workflows.series.sweeping._summary", lambda *_: (None, None))
    vary = ("--vary", "learning_rate=0.25,0.5", "--components", 4)
    result = command("sweep", "train", *OPTIONS, *vary, "--out", "s")
    assert result.err.count("column 2") == 1 and "Point 2 of 2" in result.err
    assert [line.split()[0] for line in result.out.splitlines()[1:3]] == ["0.25", "0.5"]


def test_a_sweep_over_seeds_alone_has_one_mean_and_plots_each_seed():
    axes = Plan(w.RunSweep(base={"job": "train", **TRAIN}, vary=["seed=0:3"], out="s")).axes
    rows = [{"seed": seed, "test_accuracy": 0.8 + seed / 100} for seed in range(3)]
    (mean,) = results.summarise(rows, axes, "test_accuracy", kind := w.Train.result_type())
    assert (mean["mean"], mean["runs"]) == (pytest.approx(0.81), 3)
    assert [one["seed"] for one in results.plotted(rows, axes, "test_accuracy", kind)] == [0, 1, 2]


def test_a_figure_that_only_repeats_a_setting_gets_no_column_of_its_own():
    row = results.row_of(Point({"budget": 5, "model": "a"}), {"budget": 5, "model": "b"})
    assert row == {"budget": 5, "model": "a", "new_model": "b", "error": None}


def test_a_text_with_a_colon_is_no_range():
    assert read_axes(w.FitFringes, ("reference=0:20,5:25",))[0].values == ("0:20", "5:25")


def test_the_geometry_is_varied_for_a_job_without_curves_and_a_wavelength_gets_a_remark():
    base, vary = {"job": "show_inputs", "geometry": "b.toml"}, ["input_px=20,28"]
    points = Plan(w.RunSweep(base=base, vary=vary, out="s")).points()
    assert [point.spec.geometry.geometry.input_px for point in points] == [20, 28]
    plan = Plan(w.RunSweep(base={"job": "train", **TRAIN}, vary=["wavelength_m=633e-9"], out="s"))
    assert "same curves" in plan.remarks[0]


def test_any_layout_is_varied():
    folded = varied_bench(template_config("dmd-lcos"), {"geometry.layers": 4}).geometry
    assert [plane.kind for plane in folded.beam_path] == ["dmd", *["phase"] * 4]
    assert folded.gaps_m == (0.2, 0.15, 0.15, 0.15, 0.2)
    known = random_model().calibration
    replace(known, provenance=known.provenance.replace(bench="lab", nature="real")).save("measured")
    base, vary = {"job": "train", "curves": "measured"}, ["gap_m=0.14,0.2", "labels=0,1;1,2,7"]
    plan = Plan(w.RunSweep(base=base, vary=vary, out="s"))
    last = plan.points()[-1].spec
    assert (last.geometry.geometry.gaps_m, last.labels) == ((0.2,) * 4, ("1", "2", "7"))
    assert last.curves.suffix == ".csv" and "one layout" in plan.remarks[0]


def test_points_on_dask_workers_give_the_same_rows(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("labctl.workflows.series.sweeping._summary", lambda *_: (None, None))
    spec = w.RunSweep(base={"job": "train", **TRAIN}, vary=["labels=1,2;1,5"], out="here")
    here = w.run(spec)["rows"]
    alone = {"processes": False, "n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(**alone) as cluster:
        away = w.run(spec.replace(out="away", scheduler=cluster.scheduler_address))["rows"]
    ours, theirs = (labctl.Model.load(rows[0]["model"]) for rows in (here, away))
    assert np.array_equal(ours.levels, theirs.levels) and "no label '5'" in away[1]["error"]
    assert len(theirs.dataset().test) == away[0]["images"]


def test_a_queue_is_edited_and_run_from_the_command_line(command, monkeypatch):  # noqa: F811
    command("queue", "add", "evaluate", "m.model")
    command("queue", "add", "train", *OPTIONS, "--out", "m.model")
    assert "Job 2 writes" in command("queue", "add", "train", *OPTIONS, "--out", "m.model").err
    Path("night").mkdir()
    Path("night/jobs.toml").write_text(
        '[[jobs]]\njob = "import_curves"\ntables = ["lost.csv"]\nout = "../c.csv"\n'
        '[[jobs]]\njob = "train"\ncurves = "../c.csv"\nout = "n.model"\n'
        '[[jobs]]\njob = "write_pool_file"\nout = "pool.toml"\n'
    )
    command("queue", "add", "night/jobs.toml")
    command("queue", "add", "sweep", "train", "--vary", "curves=c.csv,c.csv", "--out", "s")
    command("queue", "cancel", 6)
    listed = as_json(command("queue", "move", 5, 1, "--json"))["jobs"]
    assert [job["number"] for job in listed] == [5, 1, 2, 3, 4, 6]
    monkeypatch.chdir("night")
    result = command("queue", "run", "--queue", "../queue.json", "--json")
    jobs = json.loads(result.out)["jobs"]
    assert [job["status"] for job in jobs] == ["done"] * 3 + ["failed"] * 2 + ["cancelled"]
    assert jobs[1]["figures"]["accuracy"] == jobs[2]["figures"]["test_accuracy"]
    assert result.code == 1 and "from job 3" in jobs[4]["error"] and Path("pool.toml").exists()
    assert "labctl queue add" in command("queue", "run", "--queue", "jobs.toml").err


def test_a_queue_pauses_within_a_sweep_and_outlives_its_program(monkeypatch):
    monkeypatch.setattr("labctl.workflows.series.sweeping._summary", lambda *_: (None, None))
    queue = w.JobQueue()
    queue.add(phase_sweep("phase_unit=rad,pi"), w.WritePoolFile(out="pool.toml"))

    def pause(update, _):
        if isinstance(update, Notice) and update.text.startswith("Point 1"):
            with pytest.raises(labctl.InputError, match="another program"):
                w.run(w.RunQueue())
            queue.pause()

    assert w.run(w.RunQueue(), lab_with(pause)[0])["waiting"] == 2
    assert len(table("s/results.csv")) == 1 and queue.paused
    # As a killed program leaves it.
    queue.path.write_text(queue.path.read_text().replace('"waiting"', '"running"', 1))
    assert queue.jobs[0].status == "waiting"
    assert w.run(w.RunQueue())["waiting"] == 0 and len(table("s/results.csv")) == 2


def test_a_cancelled_measurement_leaves_the_bench_safe_and_goes_on_in_its_record():
    config = tiny_config("ideal", 0).replace(shutter={"driver": "simulated"})
    w.run(w.Train(**TRAIN, out="m.model"))
    queue = w.JobQueue()
    queue.add(w.Evaluate(model="m.model", bench=config, limit=4), w.WritePoolFile(out="pool.toml"))

    def cancel(update, _):
        if isinstance(update, Progress) and update.total == 4 and update.done == 1:
            queue.cancel(1)
            [one for one in threading.enumerate() if one.name == "queue"][-1].join()

    with labctl.open_bench(config) as bench:
        w.run(w.RunQueue(), lab_with(cancel, bench=bench)[0])
        assert [job.status for job in queue.jobs] == ["cancelled", "done"]
        queue.retry(1)
        record = queue.jobs[0].record
        w.run(w.RunQueue(), lab_with(bench=bench)[0])
        assert bench.shutter.blocking and queue.jobs[0].figures["record"] == record
    assert len(labctl.Record(record).rows("Measured")) == 4


@pytest.mark.parametrize("ending", ["job cancelled", "queue cancelled", "queue damaged"])
def test_a_queue_leaves_the_bench_safe_even_if_no_job_has_used_it(ending):
    config = tiny_config("ideal", 0).replace(shutter={"driver": "simulated"})
    (queue := w.JobQueue()).add(w.Evaluate(model="m.model", bench=config))
    with labctl.open_bench(config) as bench:
        bench.shutter.set_blocking(False)
        lab, _ = lab_with(bench=bench)
        {
            "job cancelled": lambda: queue.cancel(1),
            "queue cancelled": lab.runner.cancel.set,
            "queue damaged": lambda: queue.path.write_text("{"),
        }[ending]()
        with suppress(Cancelled, labctl.InputError):
            w.run(w.RunQueue(), lab)
        assert bench.shutter.blocking and not lab.runner.written


def test_an_old_file_never_stands_in_however_its_path_is_spelled():
    Path("night").mkdir()
    lost = w.ImportCurves(tables=["lost.csv"], out="night/../c.csv")
    w.JobQueue().add(lost, w.Train(**TRAIN, out="m.model"))
    assert "from job 1" in w.run(w.RunQueue())["jobs"][1]["error"]


def test_jobs_that_need_a_person_are_named_first_and_can_be_left():
    by_hand = tiny_config("ideal", 0).replace(operator=None, shutter={"driver": "simulated"})
    assert not person_needed(w.Calibrate(bench=by_hand, out="a", steps=["in-place"]))
    assert "block the beam" in person_needed(w.RunDoctor(bench=by_hand.replace(shutter=None)))
    calibrate, train = w.Calibrate(bench=by_hand, out="c.csv2"), w.Train(curves="c.csv2", out="m")
    w.JobQueue().add(calibrate, train, w.WritePoolFile(out="pool.toml"))
    lab, seen = lab_with()
    jobs = w.run(w.RunQueue(unattended=True), lab)["jobs"]
    assert [job["status"] for job in jobs] == ["waiting", "waiting", "done"]
    assert said(seen).startswith("Job 1 will need a person to move the power meter")


def test_a_queue_of_format_version_1_opens():
    Path("queue.json").write_text(
        '{"labctl_format": "queue", "format_version": 1, "paused": true, "added": 7, "jobs": [{'
        '"number": 7, "values": {"job": "evaluate", "model": "m"}, "status": "waiting", '
        '"record": null, "figures": {}, "error": ""}]}'
    )
    assert w.JobQueue().jobs[0].spec == w.Evaluate(model="m")
    assert w.JobQueue().add(w.WritePoolFile(out="pool.toml")) == [8]


def test_a_seed_that_the_job_does_not_use_leaves_the_images_interval():
    w.run(w.Train(out="m", **TRAIN))
    base = {"job": "attack_model", "model": "m"}
    found = w.run(w.RunSweep(base=base, vary=["seed=0:3"], out="s"))
    with found["summary"].open(encoding="utf-8-sig") as file:
        means = {row["figure"]: row for row in csv.DictReader(file)}
    for name in ("clean", "attacked"):
        ends = [float(means[f"{name}_accuracy"][end]) for end in ("low", "high")]
        assert ends == pytest.approx(found["rows"][0][f"{name}_interval"])
    assert means["mean_flips"]["interval"] == "none"


def test_an_interval_covers_the_seeds_and_the_images_of_its_own_figure():
    axes, kind = read_axes(w.Train, ("seed=0:3",)), w.Train.result_type()
    counts = {"images": 10_000, "validation_images": 100}
    rows = [{"test_accuracy": x, "validation_accuracy": x} | counts for x in (0.49, 0.5, 0.51)]
    seeds = stats.t.ppf(0.975, 2) * 0.01 / 3**0.5
    for figure, images in (("test_accuracy", 10_000), ("validation_accuracy", 100)):
        (mean,) = results.summarise(rows, axes, figure, kind)
        sampling = stats.binomtest(images // 2, images).proportion_ci(method="wilson").high - 0.5
        assert mean["high"] - 0.5 == pytest.approx(np.hypot(seeds, sampling))


def test_a_sweep_gives_no_point_a_fit_or_a_twin_that_another_lacks():
    known = random_model().calibration
    known = replace(known, provenance=known.provenance.replace(bench="lab", nature="real"))
    known.with_steps("phase", "align", "fit").save("measured")

    def curves(vary):
        sweep = w.RunSweep(base={"job": "train", "curves": "measured"}, vary=[vary], out="s")
        return {point.spec.curves.suffix for point in Plan(sweep).points()}

    assert curves("window_px=104,120") == {".csv"}
    assert curves("window_px=80,104") == {""}
