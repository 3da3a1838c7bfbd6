"""`labctl study`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from labctl.bench import BenchConfig
from labctl.core.options.fields import Seed
from labctl.reports import answer_tables
from labctl.runs import Record
from labctl.workflows import fields
from labctl.workflows.fields import Reads
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.records.headlines import Headline
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Result, Share


class TaskStudied(Result):
    """One task's accuracies: in the paper, in the model and on the bench."""

    task: str
    paper_clean_accuracy: Share
    paper_attacked_accuracy: Share
    model_clean_accuracy: Share
    model_attacked_accuracy: Share
    model_random_control_accuracy: Share
    bench_clean_accuracy: Share
    bench_attacked_accuracy: Share
    bench_random_control_accuracy: Share
    literal_rule_accuracy: Share
    mean_flips: float

    def brief(self, place: str) -> dict[str, str]:
        """A row for the report's table, where `place` names the bench."""

        def change(clean: float, attacked: float, digits: int) -> str:
            return f"{100 * clean:.{digits}f} → {100 * attacked:.{digits}f} %"

        return {
            "Task": self.task,
            "Paper": change(self.paper_clean_accuracy, self.paper_attacked_accuracy, 0),
            "Model": change(self.model_clean_accuracy, self.model_attacked_accuracy, 1),
            place.capitalize(): change(self.bench_clean_accuracy, self.bench_attacked_accuracy, 0),
            "Flips": f"{self.mean_flips:.0f}",
            "Random control, model": f"{100 * self.model_random_control_accuracy:.1f} %",
            "Literal rule, model": f"{100 * self.literal_rule_accuracy:.1f} %",
        }


class Studied(Result):
    """The `report`, and a row for each of the `tasks`."""

    tasks: list[TaskStudied]
    measured_in: str
    report: Path


def _optical_accuracy(record: Record) -> Headline:
    rows = record.rows("Transferred")
    own = [row for row in rows if row["source"] == row["victim"] == "optical"][0]  # noqa: RUF015
    name = f"Optical accuracy at {own['budget']} flips"
    return Headline(name, own["accuracy"], images=len(own["answers"]))


class RunStudy(Job):
    """Repeat the bench paper's attack study, and write a report. Run it again to resume."""

    title = "The paper's study"
    commands = (Command("study"),)
    runs = (
        RunKind(
            "compare_networks",
            "Beside an MLP and a CNN",
            _optical_accuracy,
            (answer_tables.transferred,),
        ),
    )
    is_recorded = False

    out: fields.ResumedFolder = Field(
        description="The folder where it goes, and from which it resumes."
    )
    mnist: Annotated[Path, Reads("data")] = Field(
        default=Path("mnist"), title="MNIST", description="MNIST, as for `labctl train --data`."
    )
    fashion: Annotated[Path, Reads("data")] = Field(
        default=Path("fashion-mnist"), description="Fashion-MNIST, likewise."
    )
    bench: fields.OptionalBench = Field(
        default=None, description="The bench file. By default, the ideal simulated bench."
    )
    curves: fields.OptionalCalibration = Field(
        default=None, description="That bench's calibration. Without it, the study makes one."
    )
    limit: int = Field(default=1000, ge=1, description="Test images to attack in the model.")
    bench_limit: int = Field(default=100, ge=1, description="Test images to attack on the bench.")
    digital_steps: int = Field(default=300, ge=1, description="Training steps of the MLP and CNN.")
    seed: Seed = 0
    check_drift: fields.ChecksDrift = True

    def run(self, lab: Lab) -> Studied:
        from labctl.workflows.study import run_study

        return run_study(self, lab)

    def calibration_steps(self, config: BenchConfig) -> list[str]:
        from calibration.steps import ALIGNED_STEPS, steps_for

        if self.curves is not None:
            return []
        return steps_for(config) if self.bench else list(ALIGNED_STEPS)
