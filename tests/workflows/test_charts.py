"""The charts that a job declares reach its report and its export."""

import pytest

from labctl import workflows
from labctl.reports.charts import Chart, Series
from labctl.runs import Runner
from labctl.workflows import fields, job
from labctl.workflows.lab import Lab
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Result


def chart(title):
    return Chart(title, "x", "y", [Series("", [1, 2], [3, 4])], caption=f"All about {title}.")


class Drawn(Result):
    shape: str

    def charts(self):
        return [chart(self.shape)]


def sketch(bench, params, run):
    return {}


@pytest.mark.parametrize("has_a_routine", [False, True])
def test_declared_charts_reach_the_report_and_the_export(has_a_routine, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "_DECLARED", dict(job.all_jobs()))
    kind = RunKind("sketch", "A sketch", charts=lambda record: [chart("circles")])

    class Draw(job.Job):
        title = "Drawing"
        runs = (kind,) if has_a_routine else ()
        report: fields.Report = None

        def run(self, lab) -> Drawn:
            if has_a_routine:
                lab.runner.run(sketch, None, self)
            return Drawn(shape="squares")

    lab = Lab(Runner(tmp_path / "runs"))
    workflows.run(Draw(report=tmp_path / "report.html"), lab)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "All about squares." in page and ("All about circles." in page) == has_a_routine
    assert page.count("<img") == 1 + has_a_routine

    (record,) = lab.runner.written
    workflows.run(workflows.ExportRecord(record=record, out=tmp_path / "export"))
    (figure,) = (tmp_path / "export").glob("*.pdf")
    assert figure.stem == f"{record.stem}-{'circles' if has_a_routine else 'squares'}"
