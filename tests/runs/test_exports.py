"""Exports say what they hold, and runs can be found and compared."""

import contextlib
import csv
import dataclasses
import gzip
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

import labctl
from labctl import workflows as w
from labctl.core.intervals import wilson
from labctl.measurement.deployment import Deployment
from labctl.models.differences import panel_differences
from labctl.runs.csv_export import write_table
from labctl.runs.notes import write_note
from labctl.workflows.records import catalogue as listing
from sim_backends.mishaps import Mishap
from tests.full_size import exported_headlines
from tests.support import TINY, sigmoid_response, tiny_config

AWKWARD = ("=1+1", "猫と犬", "a very long name for a class, such as a folder of images may have")


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """A folder with a record of each quick job."""
    with contextlib.chdir(folder := tmp_path_factory.mktemp("exports")):
        exported_headlines.run(exported_headlines.quick_jobs())
    return folder


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def records(work, query):
    return [entry.path for entry in listing.matching(listing.catalogue(work / "runs"), query)]


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_each_headline_is_counted_again_from_its_tables(work):
    found = [exported_headlines.recounted(path) for path in records(work, "")]
    assert len({routine for routine, _, _ in found}) == 9
    for routine, headline, again in found:
        assert again == pytest.approx(headline.value, rel=1e-12), routine


def test_an_export_has_predictions_editable_figures_and_its_sources(work):
    (path,) = records(work, "classification bench:simulated")
    w.run(w.ExportRecord(record=path, out=".", figure_format="svg", images=True))
    rows, measured = table("predictions.csv"), labctl.Record(path).rows("Measured")
    assert (
        Path("predictions.csv").read_bytes().startswith(b"image,label,model_answer,bench_answer,")
    )
    powers = [[float(row[f"bench_power_{one}_counts_per_s"]) for one in "127"] for row in rows]
    assert np.array_equal(powers, [row["powers"] for row in measured])
    figure = Path(f"{path.stem}-confusion-matrices.svg").read_text("utf-8")
    assert ">True label</text>" in figure and "<image" not in figure
    assert str(work / "model") in figure and str(work / "curves") in figure
    assert labctl.load_bench_config(f"{path.stem}-bench.toml") == tiny_config()
    assert np.array_equal(np.load(f"{path.stem}-Measured.npz")["shown_3"], measured[3]["shown"])


def test_suspect_readings_give_no_answers(work, monkeypatch):
    read, count = Deployment.read, iter(range(99))

    def breaking(deployment, *arguments, **options):
        if next(count) == 12:
            deployment._bench.camera.world.schedule(Mishap(kind="laser-off"))
        return read(deployment, *arguments, **options)

    monkeypatch.setattr(Deployment, "read", breaking)
    with pytest.raises(labctl.LabctlError):
        w.run(w.Evaluate(model=work / "model", bench=tiny_config(), limit=40))
    (path,) = Path("runs").glob("*.h5")
    exported_headlines.export_tables(labctl.Record(path), Path())
    rows = table("predictions.csv")
    assert len(rows) == 40 and "suspect" in {row["bench_reading"] for row in rows}
    assert all(bool(row["bench_answer"]) == (row["bench_reading"] == "good") for row in rows)
    assert listing.catalogue(Path("runs"))[0].cells["result"] == ""


def test_awkward_labels_stay_text_and_draw_without_warnings(work):
    model = dataclasses.replace(labctl.Model.load(work / "model"), labels=AWKWARD)
    images = labctl.load_dataset(None, [1, 2, 7], TINY.input_px).test[:6]
    runner = labctl.Runner(".")
    runner.run(
        labctl.evaluate, None, labctl.Evaluation(model, dataclasses.replace(images, labels=AWKWARD))
    )
    with warnings.catch_warnings(action="error"):
        w.run(w.ExportRecord(record=runner.written[0], out="."))
    content = next(Path().glob("*confusion-matrices.pdf")).read_bytes()
    assert b"/Type3" not in content and b"/FontFile2" in content
    assert {row["label"] for row in table("predictions.csv")} == {"'=1+1", *AWKWARD[1:]}


def test_only_formulas_get_an_apostrophe():
    cells = ["-1", -2.5, "-1+A1", " @x", "\t=x", "+1", "a=b", None]
    (row,) = table(write_table(Path("a.csv"), [dict(zip("=bcdefgh", cells, strict=True))]))
    assert list(row.values()) == ["-1", "-2.5", "'-1+A1", "' @x", "'\t=x", "'+1", "a=b", ""]
    assert next(iter(row)) == "'="


def test_wilsons_interval_has_its_published_ends():
    assert wilson(81 / 263, 263) == pytest.approx((0.2553, 0.3662), abs=5e-5)
    assert wilson(0, 20) == pytest.approx((0, 0.1611), abs=5e-5)


def test_runs_are_found_by_name_model_and_seed_and_sorted_by_result(work):
    assert labctl.Model.load(work / "model").name == "First"
    entries = listing.catalogue(work / "runs")
    (training,) = listing.matching(entries, "name:first training")
    assert "-train-first-" in training.path.name
    cells = [training.cells[key] for key in ("model", "labels", "seed")]
    assert cells == ["First", "1, 2, 7", "0"] and "Validation accuracy" in training.cells["result"]
    chosen = listing.ordered(listing.matching(entries, "model:first seed:0"), "result", True)
    values = [entry.facts["value"] for entry in chosen]
    assert len(values) == 6 and values == sorted(values, reverse=True)
    assert not listing.matching(entries, "seed:1")


def test_a_large_folder_is_indexed_and_the_index_follows_it(work, monkeypatch):
    monkeypatch.setattr(listing, "_INDEXED_FROM", 2)
    first, second = (records(work, word)[0] for word in ("training", "robustness"))
    for name in "ab":
        shutil.copy(first, f"{name}.h5")
    before = listing.catalogue(Path())
    with monkeypatch.context() as patch:
        patch.setattr(listing, "_summarised", None)
        assert listing.catalogue(Path()) == before
    shutil.copy(second, "a.h5")
    write_note(Path("b.h5"), "Renamed", "name")
    now = [(entry.cells["job"], entry.name) for entry in listing.catalogue(Path())]
    assert now == [("Training", "Renamed"), ("Robustness", "")]
    index = Path(listing._INDEX)
    assert b"attack_curve" in gzip.decompress(index.read_bytes())
    index.write_bytes(index.read_bytes()[:-9])
    assert [(entry.cells["job"], entry.name) for entry in listing.catalogue(Path())] == now


def test_runs_are_compared_in_one_table_with_their_curves(work):
    other = w.run(w.MeasureRobustness(model=work / "model", limit=9, budgets=(0, 30), name="More"))
    found = w.run(w.Compare(files=[*records(work, "robustness"), other["record"]], out="out"))
    assert found["run_settings"] == [{"setting": "budgets", "run_1": "0, 20", "run_2": "0, 30"}]
    assert [row["name"] for row in table("out/runs.csv")] == ["", "More"]
    drawn = [row for row in table("out/accuracy-against-budget.csv") if "More" in row["Series"]]
    attacked = [point for point in other["points"] if point["condition"] == "attacked"]
    assert [float(row["Accuracy (%)"]) for row in drawn] == [100 * p["accuracy"] for p in attacked]
    assert Path("out/accuracy-against-budget.pdf").exists()


def test_two_models_and_their_calibrations_are_compared(work):
    model = labctl.Model.load(work / "model")
    responses = list(model.calibration.responses)
    responses[2] = dataclasses.replace(responses[2], phase_rad=1.1 * responses[2].phase_rad)
    changed = dataclasses.replace(model.calibration, responses=tuple(responses))
    dataclasses.replace(model, calibration=changed, name="Second").save("second")
    w.run(w.Compare(files=[work / "model", "second"], out="out", limit=30, figure_format="svg"))
    apart = {
        (r["part"], r["quantity"]): float(r["difference"]) for r in table("out/calibrations.csv")
    }
    spread_rad = np.std(model.calibration.responses[2].phase_rad)
    assert apart["SLM2", "phase curve, rms"] == pytest.approx(0.1 * spread_rad)
    assert {part for (part, _), value in apart.items() if value} == {"SLM2"}
    assert "distance moved" not in {quantity for _, quantity in apart}
    answers, accuracy = table("out/model-answers.csv"), table("out/models.csv")[0]
    right = [row["second_answer"] == row["label"] for row in answers]
    assert float(accuracy["second"]) == np.mean(right) and len(right) == 30
    assert {"setting": "name", "first": "First", "second": "Second"} in table(
        "out/model-settings.csv"
    )
    dataclasses.replace(model, history={"data": {"source": "clothes"}}).save("other")
    remarks = w.run(w.Compare(files=["second", "other"], limit=3))["remarks"]
    assert any("from different places" in remark for remark in remarks)
    with pytest.raises(labctl.InputError, match="two models to compare, and not 3"):
        w.run(w.Compare(files=["second"] * 3))


def test_only_what_both_calibrations_measured_is_compared(work):
    whole, partial = (labctl.Calibration.load(work / name) for name in ("curves", "amplitude"))
    for apart in panel_differences(whole, partial):
        assert apart.amplitude < 0.05 and apart.phase_rad is apart.moved_px is None
    from_a_table = labctl.Calibration.from_response(sigmoid_response(), TINY)
    given, layer, *_ = panel_differences(whole, from_a_table)
    assert str(given) == "nothing was measured in both" and layer.phase_rad > 0
    assert panel_differences(whole.with_steps("align"), whole.with_steps("align"))[1].moved_px == 0
