"""The window asks for each job just as its command does."""

from types import SimpleNamespace

import pytest

from gui.pages.page import Page
from labctl import workflows as w
from labctl.attacks.study.tasks import TASKS
from labctl.data.images import SAMPLE
from tests.workflows.cases import LINES, spec_from_command

pytestmark = pytest.mark.gui


# They need files or other jobs, or are on the Other page, and have tests of their own.
ELSEWHERE = {w.FitFringes, w.ImportCurves, w.ImportMasks, w.RunSweep, w.RunQueue}
ELSEWHERE |= {w.RunDemo, w.WritePoolFile}


def test_each_page_builds_the_specs_that_the_commands_build(with_model, monkeypatch, tmp_path):
    desk, window, session, built = with_model, with_model.window, with_model.session, {}
    monkeypatch.chdir(tmp_path)
    paths = {"bench": session.bench_file, "curves": session.calibration.path}
    paths |= {"model": session.loaded.path, "pool": desk.folder / "pools" / "first"}
    window.ensemble.ensemble = SimpleNamespace(path="ensemble", is_for_the_bench=True)
    window.records.entry = SimpleNamespace(record=SimpleNamespace(path="record"))
    desk.go(window.robustness).budget.put(0)
    for page in window.pages:
        monkeypatch.setattr(page, "run", lambda spec: built.update({type(spec): spec}))
    window.deploy._export(tmp_path)
    window.records._export(tmp_path)
    window.records.compared = (session.loaded.path,) * 2
    window.records._export(tmp_path)
    for page in window.pages:
        for kind in set(page.jobs) & (set(LINES) - set(built) - ELSEWHERE - {w.ListDevices}):
            Page.start(page, kind)
    window.records.entry = None
    assert set(LINES) - set(built) == {w.ListDevices, *ELSEWHERE}, desk.trouble
    for kind, spec in built.items():
        out = getattr(spec, "out", "")
        assert spec == spec_from_command(monkeypatch, kind, out=out, **paths)


def test_the_study_runs_on_the_connected_bench(with_model, monkeypatch):
    monkeypatch.setattr("labctl.workflows.study.TASKS", TASKS[2:3])
    desk, page = with_model, with_model.go(with_model.window.study)
    page.images["mnist"].put(SAMPLE)
    page.place.choose("bench")
    for name in ("limit", "bench_limit"):
        desk.type(page.form[name], 2)
    desk.click(page.main)
    assert page.table.item(0, 0).text() == "MNIST 0,1,2" and page.report.isEnabled()
    assert "simulated bench" in (desk.folder / "studies/first/report.html").read_text("utf-8")
