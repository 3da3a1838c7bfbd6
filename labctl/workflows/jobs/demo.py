"""`labctl demo`."""

from pathlib import Path
from types import MappingProxyType
from typing import Annotated

from pydantic import Field

from labctl.bench import BenchConfig, simulated_config
from labctl.bench.templates import TEMPLATES, template_config
from labctl.core.errors import InputError
from labctl.core.options.fields import Seed, Unset
from labctl.workflows import fields
from labctl.workflows.bench_use import config_of
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.result import Result, Share


class DemoRun(Result):
    """The `report`, and the accuracies in the model and on the bench, clean and attacked."""

    headline = "bench_accuracy"
    counted_by = MappingProxyType(
        {
            "attacked_bench_accuracy": "attacked_images",
            "random_control_bench_accuracy": "attacked_images",
            "small_budget_bench_accuracy": "",
            "small_budget_control_accuracy": "",
        }
    )
    model_accuracy: Share
    bench_accuracy: Share
    images: int
    attacked_bench_accuracy: Share
    random_control_bench_accuracy: Share
    mean_flips: float
    attacked_images: int
    small_budget: int
    small_budget_bench_accuracy: Share
    small_budget_control_accuracy: Share
    # The bench's accuracy after each correction.
    stages: dict[str, Share]
    measured_in: str
    seconds: float
    calibration: Path
    model: Path
    report: Path


class RunDemo(Job):
    """Calibrate, align, train, classify and attack on a simulated bench, and write a report."""

    title = "The demo"
    commands = (Command("demo"),)
    is_recorded = False

    out: fields.Folder = Field(default=Path("demo"), description="The folder where the results go.")
    preset: str = Field(
        default="typical",
        description="The simulated bench: ideal, typical, harsh, rough or restless.",
    )
    template: Annotated[str | None, Unset("the paper's")] = Field(
        default=None, description=f"The simulated bench's layout: {', '.join(TEMPLATES)}."
    )
    bench: fields.OptionalBench = Field(
        default=None, description="Use this bench file in place of a preset."
    )
    data: fields.Data = None
    labels: fields.Labels = ("1", "2", "7")
    limit: int | None = Field(
        default=None, ge=1, description="Test images to classify: 200 on ideal, otherwise 500."
    )
    seed: Seed = 0

    def run(self, lab: Lab) -> DemoRun:
        from labctl.workflows.demo import run_demo

        return run_demo(self, lab)

    def bench_config(self) -> BenchConfig:
        """The bench file, or else the preset's simulated bench."""
        if self.bench and self.template:
            raise InputError("Give a bench file or a template, and not both.")
        if self.bench:
            return config_of(self.bench)
        if self.template is None:
            return simulated_config(self.preset, self.seed)
        return template_config(self.template, self.preset, self.seed)

    def calibration_steps(self, config: BenchConfig) -> list[str]:
        from calibration.steps import steps_for

        return steps_for(config, angles=True)
