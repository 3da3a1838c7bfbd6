"""`labctl calibrate`, with a command for each step."""

import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field

from labctl.bench import Bench, BenchConfig
from labctl.core.options.fields import Flag, InputMode, Seed
from labctl.core.options.sampling import GreyLevelSampling
from labctl.runs import Record
from labctl.runs.work import WorkFolder
from labctl.workflows import fields
from labctl.workflows.bench_use import config_of, identity_of, place_of, using_bench
from labctl.workflows.fields import Writes
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.paths import made_from
from labctl.workflows.records.calibration_runs import STEP_RUNS, TEMPER_RUN
from labctl.workflows.records.old_specs import values_from_parameters
from labctl.workflows.result import Result

if TYPE_CHECKING:
    from labctl.models.calibration import Calibration


@dataclass(frozen=True)
class StepsChosen:
    """For a display: the steps that the job will take."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class StepFinished:
    """For a display: the calibration so far."""

    calibration: "Calibration"


class Calibrated(Result):
    """The new `calibration`, and the `steps` that were taken."""

    calibration: Path
    identity: str
    steps: list[str]
    measured_in: str
    # After `fit`: the gaps in the beam's order, and their standard errors.
    gaps_m: list[float] | None = None
    gap_errors_m: list[float] | None = None


def _fitted_gaps(record: Record) -> dict[str, Any]:
    numbers = record.rows("FitNumber")
    gaps = [row for row in numbers if row["quantity"] == "gap behind"]
    return {
        "gaps_m": [float(row["value"]) / 1e3 for row in gaps],
        "gap_errors_m": [float(row["error"]) / 1e3 for row in gaps],
    }


def _command(step: str, summary: str, *options: str) -> Command:
    """Of the options that only some steps use, it has those that are named."""
    optional = ("levels", "readings", "angles", "input_mode", "seed")
    without = tuple(one for one in optional if one not in options)
    return Command(f"calibrate {step}", summary=summary, fixed={"steps": [step]}, without=without)


class Calibrate(GreyLevelSampling, Job):
    """Measure a bench, step by step, and write a calibration."""

    title = "Calibrating"
    commands = (
        _command(
            "all",
            "Take every step in order, or with --from those that are still to do.",
            "levels",
            "readings",
            "angles",
            "input_mode",
            "seed",
        ),
        _command(
            "angles",
            "Search the polarisers' and plates' angles, by motor or by hand.",
            "input_mode",
        ),
        _command(
            "amplitude",
            "Measure every panel's amplitude with the power meter.",
            "levels",
            "readings",
        ),
        _command("slm0-phase", "Measure SLM0's phase from the rings of a small square."),
        _command("phase", "Measure the layers' phase from double-slit fringes.", "levels"),
        _command(
            "in-place",
            "Measure amplitude and phase with the camera, rearranging nothing.",
            "levels",
        ),
        _command("align", "Find the beam, each panel and the camera."),
        _command(
            "fit", "Refine the alignment, and find the wavefronts, by fitting the model.", "seed"
        ),
        _command(
            "twin",
            "Learn what the fit has no formula for, such as dust, ripple and crosstalk.",
            "seed",
        ),
        _command(
            "input-curve",
            "Measure SLM0's curve for grey and phase inputs, rearranging nothing.",
            "levels",
            "seed",
        ),
    )
    runs = (*STEP_RUNS.values(), TEMPER_RUN)

    bench: fields.BenchFile
    out: Annotated[Path, Writes(".calibration")] = Field(description="The new calibration file.")
    steps: Annotated[tuple[str, ...], fields.COMMAS] = Field(
        default=("all",),
        min_length=1,
        description="The steps to take in turn, or `all` for those that `start` still lacks.",
    )
    start: Annotated[fields.OptionalCalibration, Flag("--from")] = Field(
        default=None, description="The calibration, or table of curves, to add to."
    )
    angles: bool | None = Field(
        default=None,
        description="Whether `all` searches the angles. By default, it does if any has a motor.",
    )
    input_mode: InputMode = Field(
        default="binary",
        description="The inputs that the angles should suit. With phase, the search also puts the "
        "slits before SLM0, to find where it has most phase.",
    )
    seed: Seed = 0
    report: fields.Report = None

    def run(self, lab: Lab) -> Calibrated:
        """Hours of rearranging must outlive a fault or a crash, so each finished step is kept."""
        from calibration import CalibrationInputs, steps
        from labctl.models.calibration import Calibration

        work = WorkFolder.beside(self.out, say=lambda _: None)
        part = work.part("calibration", self._made_from(lab))
        kept = part.kept()
        start = kept.files[0] if kept else self.start
        known = None if start is None else Calibration.load(start)

        gaps: dict[str, Any] = kept.values.get("gaps", {}) if kept else {}

        def keep(calibration: Calibration) -> None:
            calibration = replace(calibration, name=self.name)
            if left.pop(0) == "fit":
                gaps.update(_fitted_gaps(Record(lab.runner.written[-1])))
            calibration.save(path := part.new_file(".calibration"))
            part.keep([path], left=left, gaps=gaps)
            lab.display.display(StepFinished(calibration))

        with using_bench(lab, self.bench) as bench:
            known, names = self._plan(known, kept.values["left"] if kept else None, bench, lab)
            lab.display.display(StepsChosen(tuple(names)))
            sampling = self.settings(GreyLevelSampling)
            inputs = CalibrationInputs(known, sampling, self.seed, self.input_mode)
            left = list(names)
            try:
                calibration = steps.calibrate(bench, inputs, lab.runner, names, keep)
            except BaseException:
                if left and (kept := part.kept()):
                    lab.display.say(
                        f"The steps before `{left[0]}` are kept. Go on with --from {kept.files[0]}"
                    )
                raise
            replace(calibration, name=self.name).save(self.out, overwrite=True)
            work.discard()
        return Calibrated(
            calibration=self.out,
            identity=calibration.identity,
            steps=names,
            measured_in=place_of(bench),
            **gaps,
        )

    def calibration_steps(self, config: BenchConfig) -> list[str]:
        from calibration.steps import steps_for

        return steps_for(config, self.angles) if self.steps == ("all",) else list(self.steps)

    @classmethod
    def from_parameters(cls, record: Record) -> Self:
        # In format 1, the steps before a failed one were kept beside its record.
        kept = record.path.with_suffix(".calibration")
        unfinished = record.status != "completed" and kept.exists()
        values = values_from_parameters(
            record,
            cls.model_fields,
            start=kept if unfinished else record.header["parameters"]["calibration"]["path"],
            steps=[step for step, kind in STEP_RUNS.items() if kind.routine == record.routine],
            out=record.path.with_suffix(".new.calibration"),
        )
        return cls.parse(values, str(record.path))

    def _made_from(self, lab: Lab) -> dict[str, Any]:
        """A bench may be rebuilt between commands, so only this very job goes on from its steps."""
        earlier = lab.unfinished.header if lab.unfinished else {}
        lab.runner.job["attempt"] = earlier.get("attempt") or secrets.token_hex(4)
        bench = identity_of(config_of(self.bench))
        return made_from(self) | {"bench": bench, "attempt": lab.runner.job["attempt"]}

    def _plan(
        self, start: "Calibration | None", left: list[str] | None, bench: Bench, lab: Lab
    ) -> "tuple[Calibration, list[str]]":
        """The calibration to add to, and the steps to take: those `left`, if the job is resumed."""
        from calibration import blank_calibration, steps

        known = steps.carried_over(start or blank_calibration(bench), bench, lab.display)
        order = self.calibration_steps(bench.config)
        if left is not None or self.steps != ("all",):
            return known, order if left is None else left
        if self.angles and (reason := steps.why_not("angles", bench.config)):
            lab.display.warn(f"The angles are not searched. {reason}")
        # A table's curves only stand in for the steps that `all` is there to measure.
        measured = start is not None and start.provenance.bench is not None
        names = steps.steps_left(known.provenance.steps if measured else (), order)
        if skipped := [name for name in order if name not in names]:
            lab.display.say(f"Finished already, and not measured again: {', '.join(skipped)}.")
        return replace(known.with_steps(outdates=names), path=known.path), names
