"""What jobs of the release stored still opens, although they are withdrawn."""

import shutil
from pathlib import Path

import pytest

import labctl
from labctl import workflows
from labctl.workflows.records.summaries import RunSummary


@pytest.fixture(autouse=True)
def samples(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parent / "withdrawn" / "version-2.zip", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "headline", "table"),
    [
        ("fine_tune", "Last loss on the bench 0.248", "FineTuningStep"),
        ("refit_readout", "Refitted, on training images 95.0%", "ReadoutRefitted"),
        ("boost", "Test accuracy 94.7%", "EnsembleStep"),
    ],
)
def test_a_record_is_listed_and_exported_but_not_repeated(name, headline, table):
    assert str(RunSummary.of(labctl.Record(f"{name}.h5")).headline).startswith(headline)
    workflows.run(workflows.ExportRecord(record=f"{name}.h5", out="out", figure_format="svg"))
    assert Path(f"out/{name}-{table}.csv").exists() and list(Path("out").glob("*.svg"))
    with pytest.raises(labctl.InputError, match="there is no job"):
        workflows.spec_of(f"{name}.h5")


def test_a_queue_that_holds_one_runs_its_other_jobs():
    withdrawn, other = workflows.run(workflows.RunQueue())["jobs"]
    assert withdrawn["status"] == "failed" and "no job 'fine_tune'" in withdrawn["error"]
    assert other["status"] == "done" and Path("p.toml").exists()
