"""What holds for all jobs."""

import json
import shutil
from pathlib import Path

import pytest

import labctl
import labctl.attacks
from labctl import workflows
from labctl.measurement.deployment import Deployment
from labctl.workflows import Evaluate, Job, Lab, Train
from tests.support import SMALL, small_bench
from tests.workflows.cases import JOBS, LINES, spec_from_command


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", JOBS.values(), ids=JOBS)
def test_its_command_builds_a_spec_that_survives_json(kind, monkeypatch):
    spec = spec_from_command(monkeypatch, kind)
    assert type(spec) is kind and set(LINES) == set(JOBS.values())
    assert Job.from_dict(json.loads(json.dumps(spec.to_dict()))) == spec
    assert kind.__name__ in workflows.__all__
    assert kind.__doc__ and kind.title and kind.result_type().__doc__
    assert kind.result_type().headline in ("", *kind.result_type().model_fields)
    assert all(field.description for field in kind.model_fields.values())


def test_a_job_is_repeated_from_any_folder_and_overwrites_nothing(small_model, monkeypatch):
    small_model.calibration.save("curves")
    lab = Lab(labctl.Runner(Path("runs").absolute()))
    first = workflows.run(Train(curves="curves", out="a.model", basis_steps=2), lab)
    before = Path("a.model").absolute()
    content = before.read_bytes()
    monkeypatch.chdir("runs")
    again = workflows.run(workflows.spec_of(lab.runner.written[0]), lab)
    assert again["model"] == before.with_name("a-2.model") and before.read_bytes() == content
    assert again["test_accuracy"] == first["test_accuracy"]


def test_an_open_bench_is_borrowed_only_for_its_own_file(small_model):
    small_model.save("model")
    with small_bench() as bench:
        spec, lab = Evaluate(model="model", bench=bench.config, limit=2), Lab(bench=bench)
        assert workflows.run(spec, lab)["measured_in"] == "simulated bench"
        assert bench.camera.is_open
        with pytest.raises(labctl.InputError, match="Open the bench again"):
            workflows.run(spec.replace(bench=labctl.simulated_config("ideal", 1, SMALL)), lab)


def test_a_record_without_a_spec_resumes(small_model, digits, monkeypatch):
    small_model.save("model")
    mask, read = digits.test.binary(SMALL.input_px)[0], Deployment.read
    job = labctl.attacks.Attack(labctl.Model.load("model"), digits.test[:2], budget=9, mask=mask)
    runner, calls = labctl.Runner("runs"), iter(range(3))
    with small_bench() as bench, monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(Deployment, "read", lambda *both: (next(calls), read(*both))[1])
        runner.run(labctl.attacks.attack, bench, job)
    assert workflows.resume(runner.written[0])["images"] == 2
    record = labctl.Record(runner.written[0])
    assert (record.status, len(record.rows("Measured"))) == ("completed", 6)


def test_a_released_record_resumes():
    shutil.unpack_archive(Path(__file__).parents[1] / "promises" / "unfinished" / "version-1.zip")
    earlier = labctl.Record("cancelled.h5").rows("Measured")
    assert workflows.resume("cancelled.h5")["images"] == 4
    rows = labctl.Record("cancelled.h5").rows("Measured")
    assert [row["index"] for row in rows] == [0, 1, 2, 3] and len(earlier) == 2
    assert (rows[1]["powers"] == earlier[1]["powers"]).all()
