"""The stage's figure from the command's job, and the ready models."""

import numpy as np
import pytest

from labctl import workflows
from labctl.attacks import Attack
from labctl.attacks.scene import first_scene
from labctl.attacks.stage import Stager
from labctl.bench import load_bench_config
from labctl.core.errors import InputError
from labctl.models.model import Model
from labctl.models.prediction import Predictor
from labctl.reports.stage_figures import stage_figure
from labctl.runs import Record, Runner
from labctl.workflows.ready import copy_ready_files, ready_bench


@pytest.mark.parametrize("with_light", [False, True])
def test_the_job_draws_the_scene_that_the_window_shows(tmp_path, with_light):
    ready, figure = copy_ready_files(tmp_path), tmp_path / "attack.svg"
    bench = ready.bench if with_light else None
    spec = workflows.AttackModel(
        model=ready.model, bench=bench, budget=60, limit=6, figure=figure, check_drift=False
    )
    found = workflows.run(spec, workflows.Lab(Runner(tmp_path)))
    model = Model.load(ready.model)
    job = Attack(model, model.dataset().test.first(6)[:1], budget=60)
    recorded, live = first_scene(Record(found["record"]), job), Stager(Predictor(model)).scene(job)

    assert found["clean_accuracy"] > 0.8, "Remake them: python -m labctl.workflows.ready"
    assert np.array_equal(recorded.attacked.image, live.attacked.image)
    assert np.allclose(recorded.attacked.predicted.pattern, live.attacked.predicted.pattern)
    assert [len(line) for line in stage_figure(recorded).grid] == [5 if with_light else 3] * 2
    assert ("Simulated bench" in figure.read_text("utf-8")) == with_light
    with pytest.raises(InputError, match="must end in"):
        spec.replace(figure=ready.model)


def test_a_changed_copy_of_the_ready_files_is_kept(tmp_path):
    ready = copy_ready_files(tmp_path)
    ready.bench.write_text("name = 'mine")
    ready.model.write_bytes(b"mine")
    for _ in range(2):
        assert copy_ready_files(tmp_path) == ready
    assert load_bench_config(ready.bench) == ready_bench() and Model.load(ready.model).labels
    kept = sorted(path.read_bytes() for path in tmp_path.glob("*/earlier/*"))
    assert kept == [b"mine", b"name = 'mine"]


def test_the_demo_takes_a_template():
    config = workflows.RunDemo(template="small", preset="ideal").bench_config()
    assert config.geometry == ready_bench().geometry and config.simulation["preset"] == "ideal"
    with pytest.raises(InputError, match="not both"):
        workflows.RunDemo(template="small", bench=config).bench_config()
