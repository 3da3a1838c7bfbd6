"""The doctor: try every device, and name the remedy for each fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import Field

from labctl.bench import Bench, OperatorNeeded
from labctl.core.errors import MeasurementError
from labctl.core.settings import Settings
from labctl.devices import DeviceError
from labctl.devices.operator import RestoreBeamPath
from labctl.measurement.diagnosis.computer_checks import check_computer
from labctl.measurement.diagnosis.device_checks import try_device
from labctl.measurement.diagnosis.findings import FAULT, OK, UNTESTED, Diagnosis, Finding
from labctl.measurement.diagnosis.lighting import let_light_through, shows_mosaic
from labctl.measurement.diagnosis.panel_checks import PanelChecks
from labctl.measurement.photometer import Photometer
from labctl.runs import RunContext, emits


class DoctorParams(Settings):
    # Whether to look at each SLM with the camera, which needs the laser on.
    optical: bool = True
    # A wait after which any panel has surely settled.
    longest_settling_s: float = Field(default=1.0, gt=0, le=60)
    # The folder that records go to.
    records: Path | None = None


class _Notes:
    def __init__(self, run: RunContext) -> None:
        self.run = run
        self.findings: list[Finding] = []
        self.settling_s: dict[str, float] = {}

    def add(self, finding: Finding) -> bool:
        self.findings.append(finding)
        self.run.emit(finding)
        return finding.status == OK

    @contextmanager
    def checking(self, check: str) -> Iterator[None]:
        try:
            yield
        except DeviceError as error:
            self.add(Finding(error.device, check, FAULT, error.problem, error.remedy))


@emits(Finding)
def diagnose(bench: Bench, params: DoctorParams, run: RunContext) -> Diagnosis:
    """Give it a bench that is open or, so that it can report on opening too, one that is not.

    Whatever opens stays open, with the beam blocked: the caller closes the bench.
    """
    notes = _Notes(run)
    bench.claim()
    for finding in check_computer(bench.config, params.records):
        notes.add(finding)
    for device in run.steps(bench.devices.values(), "Opening the devices"):
        with notes.checking("opens"):
            device.open()
    for name, device in run.steps(bench.devices.items(), "Trying the devices"):
        if device.is_open:
            with notes.checking("works"):
                notes.add(Finding(name, "works", OK, try_device(device, bench)))
    if params.optical:
        with notes.checking("light"):
            _look_at_slms(bench, params, notes)
    bench.make_safe()
    return Diagnosis(tuple(notes.findings), notes.settling_s)


def _look_at_slms(bench: Bench, params: DoctorParams, notes: _Notes) -> None:
    faulty = {finding.device for finding in notes.findings if finding.status == FAULT}
    needed = faulty & {"camera", "shutter", "operator"}
    if needed or not any(slm.is_open for slm in bench.slms):
        remedy = f"Mend the {' and the '.join(sorted(needed)) or 'SLMs'} first."
        notes.add(Finding("bench", "light", UNTESTED, "the SLMs were not looked at", remedy))
        return
    density = bench.optical_density
    try:
        bench.arrange(RestoreBeamPath())
        photometer = Photometer(bench)
        greys = let_light_through(bench, photometer, notes.run)
    except OperatorNeeded as error:
        notes.add(Finding("bench", "light", UNTESTED, "the SLMs were not looked at", str(error)))
        return
    except MeasurementError as error:
        remedy = f"{error} A blank SLM0 blocks the beam too."
        notes.add(Finding("bench", "light", FAULT, "the camera has no usable picture", remedy))
    else:
        notes.add(Finding("bench", "light", OK, "the laser's light reaches the camera"))
        if shows_mosaic(photometer):
            problem = "its frames are a mosaic of filtered pixels, and not the intensity"
            notes.add(Finding("camera", "light", FAULT, problem, "Use a monochrome camera."))
            greys = {}  # Such frames are no judge of the SLMs.
        for index in notes.run.steps(greys, "Looking at each SLM"):
            slm, plane = bench.slms[index], bench.geometry.beam_path[index]
            longest_s = max(params.longest_settling_s, 2 * slm.spec.settle_s)
            checks = PanelChecks(bench, plane, greys[index], photometer, longest_s, notes.run)
            # Each region has to be in the beam, but a panel's timing and cable are tried once.
            if notes.add(checks.modulates()) and plane == bench.geometry.planes_on(plane.slm)[0]:
                notes.add(checks.settles())
                if plane.kind != "dmd":
                    notes.add(checks.spans_all_greys())
            if checks.settling_s is not None:
                notes.settling_s[slm.name] = checks.settling_s
            slm.fill(greys[index])
    bench.fit_filter(density)
