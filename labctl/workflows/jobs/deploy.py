"""`labctl deploy`."""

from contextlib import suppress
from typing import Self

from labctl.core.errors import Cancelled
from labctl.reports import answer_tables
from labctl.runs import Record
from labctl.workflows import fields
from labctl.workflows.bench_use import place_of, using_bench
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.model_tests import Measured
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.records.old_specs import values_from_parameters


class Deploy(Job):
    """Show a model's masks on the SLMs, and hold them until the job is cancelled."""

    title = "Masks shown"
    commands = (Command("deploy", "model"),)
    runs = (
        RunKind("deploy", title, tables=(answer_tables.detectors,), is_whole_job=True),
        RunKind("show_masks", title, tables=(answer_tables.detectors,)),
    )
    is_interactive = True

    model: fields.ClassifierFile
    bench: fields.BenchFile
    check_drift: fields.ChecksDrift = True

    def run(self, lab: Lab) -> Measured:
        """On a borrowed bench it returns at once, since the masks stay up there."""
        from labctl.measurement import deployment
        from labctl.models.loading import load_classifier

        model = load_classifier(self.model)
        with using_bench(lab, self.bench, model.calibration, self.check_drift) as bench:
            if bench is lab.bench:
                lab.runner.run(deployment.show_masks, bench, model)
            else:
                with suppress(Cancelled):  # It is how this job is meant to end.
                    lab.runner.run(deployment.deploy, bench, model)
        return Measured(measured_in=place_of(bench), record=lab.runner.written[-1])

    def handwork(self) -> list[str]:
        return ["to end it, since it holds the masks until it is cancelled"]

    @classmethod
    def from_parameters(cls, record: Record) -> Self:
        values = values_from_parameters(record, cls.model_fields, model=record.header["parameters"])
        return cls.parse(values, str(record.path))
