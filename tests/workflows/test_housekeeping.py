"""Running again, changing inputs and moving folders give right results, and lose nothing."""

import dataclasses
import json
import shutil
import threading
from pathlib import Path

import h5py
import numpy as np
import pytest

import labctl
from labctl import workflows as w
from labctl.bench import save_bench_config
from labctl.bench.templates import TEMPLATES
from labctl.core import files
from labctl.core.errors import Cancelled
from labctl.core.fingerprints import files_in, fingerprint
from labctl.core.places import Move
from labctl.runs import Notice, Progress
from labctl.training.trainer import TrainingStep
from labctl.workflows.preparing.progress import Progress as Preparation
from labctl.workflows.series.queueing import QueueChanged
from tests.support import of_type, random_model, tiny_config

TRAIN = w.Train(curves="c.csv", geometry="b.toml", data="d.npz", out="m.model", basis_steps=3)
PHASE = {"job": "import_curves", "tables": ["p.txt"], "columns": ["grey,phase"]}
PHASE |= {"flat_amplitude": True, "phase_unit": "rad"}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, digits):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr("labctl.workflows.series.sweeping._summary", lambda *_: (None, None))
    Path("c.csv").write_text("grey,amplitude,phase_rad\n0,1,0\n128,1,3\n255,1,6")
    Path("p.txt").write_text("0 0\n255 1")
    save_bench_config(tiny_config("ideal", 0), "b.toml")
    save_data(digits, tests=20)
    return folder


def save_data(digits, tests):
    x, y = digits.test.pixels[: 40 + tests], np.array([1, 2, 7])[digits.test.classes[: 40 + tests]]
    np.savez("d.npz", x_train=x[:40], y_train=y[:40], x_test=x[40:], y_test=y[40:])


def run(spec, sink=lambda update, cancel: None):
    """Its result, and all that it said."""
    cancel, seen = threading.Event(), []
    runner = labctl.Runner("runs", [seen.append, lambda update: sink(update, cancel)], cancel)
    return w.run(spec, w.Lab(runner)), "\n".join(one.text for one in of_type(seen, Notice))


def stop_training(update, cancel):
    if isinstance(update, TrainingStep):
        cancel.set()


def contents(folder):
    return sorted(path.read_bytes() for path in files_in(Path(folder)).values())


def damage_checkpoint():
    with h5py.File("saved", "r+") as file:
        file.attrs["steps_done"] = 2


@pytest.mark.parametrize(
    ("killed", "meanwhile", "cause"),
    [
        ({"grey_levels": 2}, lambda: None, "of a change to the grey levels."),
        (
            {},
            lambda: Path("c.csv").write_text("grey,amplitude,phase_rad\n0,1,0\n255,0.8,5"),
            "of a change to the calibration.",
        ),
        ({}, damage_checkpoint, "saved is damaged."),
    ],
    ids=["an option left out", "other curves", "damage"],
)
def test_a_killed_training_is_resumed_only_by_the_same_job(killed, meanwhile, cause):
    with pytest.raises(Cancelled):
        run(TRAIN.replace(checkpoint="saved", **killed), stop_training)
    meanwhile()
    checkpoint = Path("saved").read_bytes()
    _, said = run(TRAIN.replace(checkpoint="saved"))
    run(TRAIN.replace(out="right.model"))
    assert np.array_equal(*(labctl.Model.load(name).levels for name in ("m.model", "right.model")))
    assert f"starts afresh, because {cause}" in said and contents("earlier") == [checkpoint]


def test_a_killed_preparation_keeps_only_the_parts_that_still_hold(digits, events):
    config, lab = tiny_config("ideal", 0), w.Lab(labctl.Runner("runs", [events.append]))
    spec = w.Prepare(bench=config, curves="c.csv", out="m.model", grey_levels=2)

    def kept(spec, images=digits.training):
        progress = Preparation(spec, lab, spec.bench, config.geometry, images)
        return progress.calibration() is not None, progress.model() is not None

    killed = Preparation(spec, lab, config, config.geometry, digits.training)
    killed.keep_calibration(random_model().calibration)
    killed.keep_model(random_model())
    assert kept(spec) == (True, True) and not events
    assert kept(spec.replace(grey_levels=None)) == (True, False)
    assert events[0].text.endswith("made again, because of a change to the grey levels.")
    assert kept(spec, digits.training[1:]) == (True, False)
    assert kept(spec.replace(input_mode="phase")) == (False, False)
    assert kept(spec.replace(bench=config.replace(camera={"driver": "simulated"}))) == (
        False,
        False,
    )
    Path("c.csv").write_text("grey,amplitude,phase_rad\n0,1,0\n255,1,5")
    assert kept(spec) == (False, False) and "the curves" in events[-1].text


def test_a_sweep_follows_the_data_of_its_model(digits):
    run(TRAIN)
    sweep = w.RunSweep(base={"job": "evaluate", "model": "m.model"}, vary=["limit=99"], out="s")
    assert run(sweep)[0]["rows"][0]["images"] == 20
    save_data(digits, tests=9)
    found, said = run(sweep)
    right, _ = run(w.Evaluate(model="m.model"))
    assert (found["rows"][0]["images"], found["rows"][0]["accuracy"]) == (9, right["accuracy"])
    assert "One point is run again, because of a change to the data of the model." in said


def test_an_input_that_changes_during_a_sweep_stops_it():
    def change(update, _):
        if isinstance(update, Notice) and update.text.startswith("Point 2"):
            Path("p.txt").write_text("0 0\n255 2.5")

    sweep = w.RunSweep(base=PHASE, vary=["phase_unit=rad,pi"], out="s")
    with pytest.raises(labctl.InputError, match=r"p\.txt changed during the sweep"):
        run(sweep, change)
    Path("p.txt").write_text("0 0\n255 1")
    assert [row["phase_range_rad"] for row in run(sweep)[0]["rows"]] == [1, np.pi]


def test_a_sweep_into_ones_own_folder_deletes_nothing():
    """Nor does it touch the points of labctl 0.1, which it does not take up."""
    old_point = Path("s/points/phase_unit-rad_0123456789")
    old_point.mkdir(parents=True)
    (old_point / "result.json").write_text('{"format_version": 1, "spec": {}, "figures": {}}')
    (old_point / "out.csv").write_text("old")
    for name in ("results.csv", "summary.csv", "plot.pdf"):
        Path("s", name).write_text(f"my {name}")
    before = contents(old_point)
    _, said = run(w.RunSweep(base=PHASE, vary=["phase_unit=rad,pi"], out="s"))
    assert contents("s/earlier") == [b"my plot.pdf", b"my results.csv", b"my summary.csv"]
    assert contents(old_point) == before and said.count("is kept as") == 3
    assert len(Path("s/results.csv").read_text().splitlines()) == 3


def test_two_sweeps_cannot_share_a_folder():
    sweep = w.RunSweep(base=PHASE, vary=["phase_unit=rad"], out="s")
    refusals = []

    def run_another(update, _):
        if isinstance(update, Notice) and update.text.startswith("Point 1"):
            with pytest.raises(labctl.InputError) as refusal:
                w.run(sweep)
            refusals.append(refusal)

    run(sweep, run_another)
    assert "Another job is working in s" in str(refusals[0].value)
    with pytest.raises(labctl.InputError, match="another sweep, of import_curves over phase_unit"):
        run(sweep.replace(vary=["wrapped=false"]))
    with pytest.raises(labctl.InputError, match="Job 1 writes"):
        w.JobQueue().add(sweep, sweep)


@pytest.mark.parametrize("start", [None, "m.model"])
def test_a_model_that_is_trained_over_is_kept(start):
    run(TRAIN)
    first = Path("m.model").read_bytes()
    _, said = run(TRAIN.replace(start=start, name="second"))
    (kept,) = Path("earlier").iterdir()
    assert labctl.Model.load("m.model").name == "second" and kept.read_bytes() == first
    assert f"The earlier m.model is kept as {kept.absolute()}." in said
    assert len(labctl.Model.load(kept).dataset().test) == 20


def test_a_replay_takes_the_model_that_was_attacked_and_no_other():
    run(TRAIN)
    record = run(w.AttackModel(model="m.model", limit=4, budget=9))[0]["record"]
    run(TRAIN.replace(seed=1))
    replayed = labctl.Record(run(w.ReplayAttack(record=record))[0]["record"])
    masks = [
        one.header["parameters"]["model"]["masks"] for one in (labctl.Record(record), replayed)
    ]
    assert masks[0] == masks[1] != labctl.Model.load("m.model").summary()["masks"]
    shutil.rmtree("earlier")
    with pytest.raises(labctl.InputError, match="no longer at"):
        run(w.ReplayAttack(record=record))


def test_a_file_that_appears_while_a_job_runs_is_kept_too():
    with files.keeping_earlier([path := Path("a.csv")], print):
        path.write_text("another job's")
        files.write_export(path, b"first")
        files.write_export(path, b"second")
    assert contents("earlier") == [b"another job's"]


def test_a_second_export_leaves_no_stale_file():
    random_model().save("m.model")
    run(export := w.ExportModel(model="m.model", out="masks"))
    Path("masks/notes.txt").write_text("mine")
    first = contents("masks")
    run(export)
    assert contents("masks") == first
    model = random_model()
    two_layers = model.calibration.for_geometry(model.geometry.replace(gaps_m=(0.14,) * 3))
    dataclasses.replace(model, levels=model.levels[1:], calibration=two_layers).save("m.model")
    run(export)
    names = {path.name for path in Path("masks").iterdir()}
    assert names == {"slm1.png", "slm2.png", "layout.json", "notes.txt", "earlier"}
    assert set(first) <= set(contents("masks"))


@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
def test_a_project_works_in_a_new_place_and_leaves_the_original(
    project, digits, monkeypatch, carry
):
    trained, _ = run(TRAIN)
    record = next(Path("runs").glob("*-evaluate-*.h5"))
    sweep = w.RunSweep(base=PHASE, vary=["tables=p.txt;"], out="s")
    w.JobQueue().add(sweep)
    run(w.RunQueue())
    w.JobQueue().add(TRAIN.replace(out="n.model"), w.Evaluate(model="n.model"), sweep)
    monkeypatch.chdir(project.parent)
    monkeypatch.chdir(new := Path(carry(project, project.parent / "elsewhere" / "new")))
    original = fingerprint(project)
    assert run(w.Evaluate(model="m.model"))[0]["accuracy"] == trained["test_accuracy"]
    save_data(digits, tests=9)
    assert run(w.Evaluate(model="m.model"))[0]["images"] == 9
    found, said = run(w.RunQueue())
    assert [job["figures"].get("images") for job in found["jobs"]] == [None, 9, 9, None]
    assert "1 of 1 points are finished" in said and str(project) not in str(found)
    assert str(project) not in Path("s/results.csv").read_text()
    again = w.spec_of(record)
    assert (again.data, again.out) == (new / "d.npz", new / "m-2.model")
    assert fingerprint(project) == original


def test_a_model_that_is_copied_alone_still_finds_its_data(project):
    run(TRAIN)
    shutil.copy("m.model", project.parent)
    assert len(labctl.Model.load("../m.model").dataset().test) == 20


@pytest.mark.parametrize(
    ("then", "stored"),
    [
        (r"C:\Users\me\lab\runs", r"c:\users\me\lab\data\d.npz"),
        (r"\\server\share\lab\runs", r"\\server\share\lab\night\..\data\d.npz"),
        ("/no/such/lab/runs", "/no/such/lab/data/d.npz"),
        (None, "/no/such/lab/data/d.npz"),
    ],
)
def test_paths_are_followed_from_any_system(project, then, stored):
    Path("data").mkdir()
    Path("data/d.npz").touch()
    move = Move(then, project / "runs")
    assert (move.found(stored), move.found("mnist")) == (str(project / "data" / "d.npz"), "mnist")


def test_a_queued_measurement_starts_afresh_if_its_model_has_changed():
    def stop(update, cancel):
        if isinstance(update, Progress) and (update.done, update.total) == (1, 4):
            cancel.set()
            [one for one in threading.enumerate() if one.name == "queue"][-1].join()

    run(TRAIN)
    (queue := w.JobQueue()).add(w.Evaluate(model="m.model", bench="b.toml", limit=4))
    with pytest.raises(Cancelled):
        run(w.RunQueue(), stop)
    record = queue.jobs[0].record
    run(TRAIN.replace(labels="1,7"))
    (job,), said = (found := run(w.RunQueue()))[0]["jobs"], found[1]
    assert job["figures"]["labels"] == ["1", "7"] and job["figures"]["record"] != record
    assert "starts afresh" in said


def test_a_long_queue_outlives_a_kill_and_ends_in_one_file(project):
    seen = []

    def copy_as_if_killed(update, _):
        if isinstance(update, QueueChanged):
            seen.append([job.status for job in w.JobQueue().jobs].count("done"))
            if len(seen) == 2:
                shutil.copytree(project, project.parent / "killed")
                w.JobQueue().cancel(5)

    w.JobQueue().add(*(w.WritePoolFile(out=f"{number}.toml") for number in range(30)))
    run(w.RunQueue(), copy_as_if_killed)
    assert seen == [done // 2 for done in range(1, 59)]
    stored = json.loads(Path("queue.json").read_text())["jobs"]
    assert [job["status"] for job in stored] == ["done"] * 4 + ["cancelled"] + ["done"] * 25
    killed = w.JobQueue("../killed/queue.json")
    assert [job.status for job in killed.jobs[:2]] == ["done", "waiting"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (w.WritePoolFile(out="o"), {"preset": "bench"}),
        (w.SetUpBench(out="o", template=next(iter(TEMPLATES))), {"template": [*TEMPLATES][-1]}),
        (w.Calibrate(out="o", bench="b.toml", start="c.csv", steps=["align"]), {"name": "second"}),
    ],
)
def test_a_second_bench_file_pool_file_or_calibration_takes_the_name(first, second, monkeypatch):
    monkeypatch.setattr("calibration.steps.calibrate", lambda _, inputs, *rest: inputs.calibration)
    run(first)
    before = Path("o").read_bytes()
    _, said = run(first.replace(**second))
    (kept,) = Path("earlier").iterdir()
    assert kept.read_bytes() == before != Path("o").read_bytes() and str(kept) in said
