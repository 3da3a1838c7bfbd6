"""`labctl attack`."""

from types import MappingProxyType

from pydantic import Field

from labctl.reports import answer_tables
from labctl.runs import Record
from labctl.workflows import fields
from labctl.workflows.attack_settings import AttackingFreely, Method
from labctl.workflows.job import Command
from labctl.workflows.lab import Lab
from labctl.workflows.model_tests import Measured, WithReadout, readout_fields
from labctl.workflows.records import headlines
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Interval, Share


class Attacked(WithReadout, Measured):
    """The accuracies of the clean, the attacked and the randomly changed images."""

    headline = "attacked_accuracy"
    counted_by = MappingProxyType({"target_rate": "", "carry_over_rate": ""})
    clean_accuracy: Share
    clean_interval: Interval
    attacked_accuracy: Share
    attacked_interval: Interval
    random_control_accuracy: Share
    random_control_interval: Interval
    model_attacked_accuracy: Share
    mean_flips: float
    median_flips_to_fool: float | None
    mean_frames: float
    target_rate: Share | None
    carry_over_rate: Share | None
    images: int


class AttackModel(AttackingFreely):
    """Attack the test images, beside a control with as many random changes."""

    title = "Attack"
    commands = (Command("attack", "model"),)
    runs = (
        RunKind(
            "attack",
            title,
            lambda record: headlines.compared("Attacked accuracy", record.detail["attacked"]),
            answer_tables.OF_AN_ATTACK,
            is_whole_job=True,
        ),
    )

    method: Method = "auto"
    budget: int | None = Field(default=None, description="The most pixels to change in an image.")
    figure: fields.Figure = Field(
        default=None,
        description="Also draw the first image, clean and attacked, with its light and its shares, "
        "as a PDF, SVG or PNG file.",
    )

    def run(self, lab: Lab) -> Attacked:
        from labctl import attacks
        from labctl.attacks.scene import first_scene
        from labctl.reports.stage_figures import stage_figure

        params = attacks.Attack(budget=self.budget, **self.arguments(lab))
        found, where = self.measure(lab, attacks.attack, params, params.model.calibration)
        if self.figure is not None:
            figure = stage_figure(first_scene(Record(where["record"]), params))
            written = figure.save(self.figure, where["record"].name)
            lab.display.say(f"Wrote {written}. {figure.notes}")
        return Attacked(
            clean_accuracy=found.clean.accuracy,
            clean_interval=found.clean.measured.interval,
            attacked_accuracy=found.attacked.accuracy,
            attacked_interval=found.attacked.measured.interval,
            random_control_accuracy=found.random_control.accuracy,
            random_control_interval=found.random_control.measured.interval,
            model_attacked_accuracy=found.attacked.model.accuracy,
            mean_flips=found.mean_flips,
            median_flips_to_fool=found.median_flips_to_fool,
            mean_frames=found.mean_frames,
            target_rate=found.target_rate,
            carry_over_rate=found.carry_over_rate,
            images=len(params.images),
            **readout_fields(params.model, params.images),
            **where,
        )
