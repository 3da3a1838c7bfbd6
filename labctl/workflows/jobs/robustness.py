"""`labctl robustness`."""

from typing import Annotated, Any

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator

from labctl.reports import answer_tables
from labctl.runs import Record
from labctl.workflows import fields
from labctl.workflows.attack_settings import AttackingFreely, TimeLimit
from labctl.workflows.job import Command
from labctl.workflows.lab import Lab
from labctl.workflows.model_tests import Measured, WithReadout, readout_fields
from labctl.workflows.records.headlines import Headline
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Interval, Result, Share


class BudgetPoint(Result):
    """The accuracy at one budget, for one condition and place."""

    budget: int
    condition: str
    place: str
    mean_flips: float
    accuracy: Share
    interval: Interval


class BudgetBounds(Result):
    """At one budget, the true worst accuracy lies between these two."""

    budget: int
    certified_accuracy: Share
    attacked_accuracy: Share


class RobustnessMeasured(WithReadout, Measured):
    """The `points` of the curve, and what is `certified` at each budget."""

    points: list[BudgetPoint]
    certified: list[BudgetBounds]
    images: int


def _at_the_last_budget(record: Record) -> Headline:
    last = [point for point in record.detail if point["condition"] == "attacked"][-1]
    images = record.header["parameters"]["images"]["images"]
    return Headline(f"Accuracy at {last['budget']} flips", last["accuracy"], images=images)


class MeasureRobustness(AttackingFreely):
    """Measure accuracy against the budget of flips, with 95 % intervals."""

    title = "Robustness"
    commands = (Command("robustness", "model"),)
    runs = (
        RunKind(
            "attack_curve",
            title,
            _at_the_last_budget,
            answer_tables.OF_AN_ATTACK,
            is_whole_job=True,
        ),
    )

    budgets: Annotated[tuple[int, ...], fields.COMMAS] = Field(
        default=(0, 50, 100, 200, 400, 600, 800, 1000),
        min_length=1,
        description="Budgets of flips, with commas between.",
    )
    certify: bool = Field(default=True, description="Also prove how low the accuracy cannot go.")
    time_limit_s: TimeLimit = 20

    @field_validator("budgets", mode="wrap")
    @classmethod
    def _as_one_list(cls, value: Any, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(value)
        except ValueError:
            raise ValueError("give budgets such as 0,100,200") from None

    def run(self, lab: Lab) -> RobustnessMeasured:
        from labctl import attacks

        limit_s = self.time_limit_s if self.certify else None
        params = attacks.AttackCurve(budgets=self.budgets, certify_s=limit_s, **self.arguments(lab))
        found, where = self.measure(lab, attacks.attack_curve, params, params.model.calibration)
        bounds = Record(where["record"]).rows("CertifiedPoint", list(BudgetBounds.model_fields))
        points = [
            BudgetPoint(
                budget=point.budget,
                condition=point.condition,
                place=point.place,
                mean_flips=point.mean_flips,
                accuracy=point.accuracy,
                interval=(point.low, point.high),
            )
            for point in found
        ]
        return RobustnessMeasured(
            points=points,
            certified=[BudgetBounds(**row) for row in bounds],
            images=len(params.images),
            **readout_fields(params.model, params.images),
            **where,
        )
