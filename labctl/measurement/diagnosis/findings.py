"""What the doctor reports."""

from collections.abc import Mapping
from dataclasses import dataclass

from labctl.runs import Event

OK, FAULT, UNTESTED = "ok", "fault", "untested"


@dataclass(frozen=True)
class Finding(Event):
    # A table of the bench file, such as "slm2", or "bench".
    device: str
    # Such as "opens", "works", "light", "modulates", "settling" or "grey range".
    check: str
    # "ok", "fault" or "untested".
    status: str
    message: str
    remedy: str = ""


@dataclass(frozen=True)
class Diagnosis:
    findings: tuple[Finding, ...]
    # The measured settling time of each SLM for which there is one.
    settling_s: Mapping[str, float]

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == FAULT]
