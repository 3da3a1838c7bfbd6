"""`labctl robustness`."""

from typing import Annotated, Any

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator

from labctl.reports import answer_tables
from labctl.reports.attack_figures import budget_unit_in
from labctl.runs import Record
from labctl.workflows import fields
from labctl.workflows.attack_settings import AttackingFreely, Method, TimeLimit
from labctl.workflows.job import Command
from labctl.workflows.lab import Lab
from labctl.workflows.model_tests import Measured, WithReadout, readout_fields
from labctl.workflows.records.headlines import Headline
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Interval, Result, Share

_USUAL_POINTS: dict[str, dict[str, tuple[float, ...]]] = {
    "binary": {"budgets": (0, 50, 100, 200, 400, 600, 800, 1000)},
    "grey": {"moves": (0, 1, 2, 4, 8, 16, 32)},
    "phase": {"moves": (0, 0.02, 0.05, 0.1, 0.2, 0.4)},
}


class BudgetPoint(Result):
    """The accuracy at one budget, for one condition and place."""

    budget: int | float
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
    """The `points` of the curve, the unit of their budgets, and what is `certified` at each."""

    budget_unit: str
    points: list[BudgetPoint]
    certified: list[BudgetBounds]
    images: int


def _at_the_last_budget(record: Record) -> Headline:
    last = [point for point in record.detail if point["condition"] == "attacked"][-1]
    images = record.header["parameters"]["images"]["images"]
    name = f"Accuracy at {last['budget']:.10g} {budget_unit_in(record)}"
    return Headline(name, last["accuracy"], images=images)


class MeasureRobustness(AttackingFreely):
    """Measure accuracy against the attack's budget, with 95 % intervals."""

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

    method: Method = "auto"
    budgets: Annotated[tuple[int, ...], fields.COMMAS] = Field(
        default=(),
        description="The most pixels that may change, with commas between. For binary inputs, the "
        "default is 0,50,100,200,400,600,800,1000.",
    )
    moves: Annotated[tuple[float, ...], fields.COMMAS] = Field(
        default=(),
        description="In place of budgets, how far every pixel may move, with commas between. The "
        "default is 0,1,2,4,8,16,32 grey levels for grey inputs, and 0,0.02,0.05,0.1,0.2,0.4 "
        "radians for phase inputs.",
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
        given = self.arguments(lab)
        given.update(budgets=self.budgets, moves=self.moves)
        mode = given["model"].input_mode
        if not self.budgets and not self.moves:
            given.update(_USUAL_POINTS[mode])
        if self.method == "auto" and mode == "binary":
            given["method"] = "greedy"
        params = attacks.AttackCurve(certify_s=limit_s, **given)
        found, where = self.measure(lab, attacks.attack_curve, params, params.model.calibration)
        record = Record(where["record"])
        bounds = record.rows("CertifiedPoint", list(BudgetBounds.model_fields))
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
            budget_unit=budget_unit_in(record),
            points=points,
            certified=[BudgetBounds(**row) for row in bounds],
            images=len(params.images),
            **readout_fields(params.model, params.images),
            **where,
        )
