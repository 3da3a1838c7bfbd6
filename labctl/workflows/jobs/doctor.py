"""`labctl doctor`."""

from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from pydantic import Field

from labctl.bench import build_bench
from labctl.core.options.fields import Unset
from labctl.runs import Record
from labctl.workflows import fields
from labctl.workflows.bench_use import borrowed
from labctl.workflows.fields import Writes
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.records.headlines import Headline
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Result


class DoctorsFinding(Result):
    """One check of one device. Its `status` is "ok", "fault" or "untested"."""

    device: str
    check: str
    status: str
    message: str
    remedy: str


class Diagnosed(Result):
    """The `findings`, how many are `faults`, and each SLM's settling time."""

    headline = "faults"
    nature: str
    faults: int
    findings: tuple[DoctorsFinding, ...]
    settling_s: dict[str, float]

    @property
    def exit_status(self) -> int:
        return 1 if self.faults else 0

    def in_words(self) -> Iterator[str]:
        for finding in self.findings:
            yield f"{finding.status:<9}{finding.device:<11}{finding.message}"
            if finding.remedy:
                yield f"{'':<20}{finding.remedy}"
        yield f"Faults on this {self.nature} bench: {self.faults}"


def _faults(record: Record) -> Headline:
    found = record.rows("Finding", ["status"])
    return Headline("Faults", sum(row["status"] == "fault" for row in found), "")


class RunDoctor(Job):
    """Try every device, and name each fault's remedy. The exit status is 1 if there is one."""

    title = "Bench diagnosis"
    commands = (Command("doctor"),)
    runs = (RunKind("diagnose", title, _faults, is_whole_job=True),)

    bench: fields.BenchFile
    optical: bool = Field(
        default=True,
        title="Look at the SLMs too",
        description="Look at each SLM with the camera. The laser must be on.",
    )
    bundle: Annotated[Path | None, Writes(".zip"), Unset("none")] = Field(
        default=None,
        description="Also write an archive to send with a report: the findings, the versions, the "
        "bench file, the log and a few frames, with no user name, home path or credential.",
    )

    def run(self, lab: Lab) -> Diagnosed:
        if self.bundle is None:
            return self._diagnose(lab)
        from labctl.workflows.bundle import Bundle

        bundle = Bundle(self.bench)
        try:
            with bundle.listening(lab.runner):
                found = self._diagnose(lab)
            bundle.texts["findings.txt"] = "\n".join(found.in_words())
        finally:  # It is wanted most when the doctor itself fails.
            written = bundle.write(self.bundle)
            lab.display.say(f"Wrote {written}. It holds {', '.join(bundle.names)}.")
        return found

    def _diagnose(self, lab: Lab) -> Diagnosed:
        from labctl.measurement.diagnosis import DoctorParams, diagnose

        # The doctor opens the devices itself, so that it can report on that too.
        lent = borrowed(lab, self.bench)
        with nullcontext(lent) if lent else closing(build_bench(self.bench, lab.ask)) as bench:
            params = DoctorParams(optical=self.optical, records=lab.runner.records)
            found = lab.runner.run(diagnose, bench, params)
        return Diagnosed(nature=bench.nature, faults=len(found.faults), **asdict(found))
