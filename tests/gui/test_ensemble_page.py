import pytest

from tests.ensembles.tiny import BENCH, write_pool
from tests.gui.desk import series_of

pytestmark = pytest.mark.gui


def train_and_prune(desk, pool):
    page = desk.go(desk.window.ensemble)
    desk.browse(page.members["pool"], pool)
    desk.type(page.members["labels"], "1,2,7")
    desk.click(page.main)
    desk.type(page.pruning["max_size"], 2)
    desk.click(page.prune)
    assert not desk.trouble
    return page


def test_from_a_pool_to_a_report(desk, tmp_path):
    page = train_and_prune(desk, write_pool(tmp_path))
    views, size = page.views, len(page.ensemble.members)
    assert len(views.pool.chart.rows()) == 4
    assert series_of(views.pruning)["Test"].x.tolist() == [4, 3, 2, 1]
    assert not page.test.isEnabled()
    desk.type(page.tuning["steps"], 2)
    desk.click(page.tune)
    assert views.filters.count() == views.weights.rowCount() == size
    assert views.weights.item(0, 2).text() == f"{page.ensemble.weights[0, 0]:.2f}"
    desk.choose_path(page.report, tmp_path / "report.html")
    assert "Tuning together" in (tmp_path / "report.html").read_text(encoding="utf-8")
    desk.type(page.name, "../up")
    assert not page.main.isEnabled()


def test_an_ensemble_is_tested_and_attacked_on_the_bench(connected, small_model, tmp_path):
    small_model.calibration.save(tmp_path / "small.calibration")
    connected.session.load_calibration(tmp_path / "small.calibration")
    (tmp_path / "pool.toml").write_text(BENCH)
    page = train_and_prune(connected, tmp_path / "pool.toml")
    connected.type(page.testing["limit"], 3)
    connected.click(page.test)
    assert "On the simulated bench: 100.0% of 3 images" in page.outcome.text()
    connected.click(page.attack)
    stage = connected.window.stage
    connected.type(stage.view.budget, 300)
    connected.wait()
    assert connected.window.page is stage and 0 < stage.director.scene.flips <= 300
    page = connected.go(connected.window.robustness)
    assert not page.defend.isEnabled() and not page.certify.isEnabled()
    connected.type(page.budget, 300)
    connected.type(page.count["limit"], 2)
    connected.click(page.once)
    record = connected.records()[-1]
    assert record.header["parameters"]["model"]["members"] >= 1 and record.detail["mean_flips"] > 0
    assert len(record.rows("Measured")) == 6 and not connected.trouble
