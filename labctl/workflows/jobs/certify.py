"""`labctl certify`."""

from typing import Any

import numpy as np
from pydantic import Field

from labctl.reports import answer_tables
from labctl.runs import Record
from labctl.workflows.attack_settings import Attacking, TimeLimit
from labctl.workflows.job import Command
from labctl.workflows.lab import Lab
from labctl.workflows.model_tests import Measured, WithReadout, readout_fields
from labctl.workflows.records.headlines import Headline
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Interval, Share


class Certified(WithReadout, Measured):
    """What is proved in the model. With a bench, there is also an estimate and its test."""

    headline = "certified_accuracy"
    clean_accuracy: Share
    certified_accuracy: Share
    certified_interval: Interval
    attacked_accuracy: Share
    undecided_images: int
    images: int
    budget: int
    covers: str
    median_certified_flips: float
    # For each image. It is None for one that is wrong already.
    certified_flips: list[int | None]
    bench_margin: float | None = None
    estimated_bench_accuracy: Share | None = None
    attacked_with_light: int | None = None
    fooled_with_light: int | None = None


def _at_the_largest_budget(record: Record) -> Headline:
    last = max(record.rows("CertifiedPoint"), key=lambda point: point["budget"])
    name = f"Certified at {last['budget']} flips"
    return Headline(name, last["certified_accuracy"], images=last["images"])


class Certify(Attacking):
    """Prove for each test image that no attack within a budget fools the model, or find one."""

    title = "Certificates"
    commands = (Command("certify", "model"),)
    runs = (RunKind("certify", title, _at_the_largest_budget, answer_tables.OF_AN_ATTACK),)

    budget: int = Field(default=100, ge=0, description="The most pixels to flip in an image.")
    time_limit_s: TimeLimit = 300
    margin_images: int = Field(
        default=100,
        ge=20,
        description="On a bench, the number of attacked validation images that measure how far it "
        "differs from the model.",
    )

    def run(self, lab: Lab) -> Certified:
        from labctl import attacks

        params = attacks.Certification(
            budget=self.budget,
            time_limit_s=self.time_limit_s,
            margin_images=self.margin_images,
            **self.arguments(lab),
        )
        found, where = self.measure(lab, attacks.certify, params, params.model.calibration)
        point, verdicts = found.point, [one.verdict for one in found.certificates]
        flips = [one.certified_flips for one in found.certificates]
        with_light: dict[str, Any] = {}
        if (estimate := found.estimate) is not None:
            with_light = {
                "bench_margin": estimate.margin,
                "estimated_bench_accuracy": estimate.estimated_accuracy,
                "attacked_with_light": estimate.tested_images,
                "fooled_with_light": estimate.fooled_images,
            }
        return Certified(
            clean_accuracy=(point.images - verdicts.count("wrong")) / point.images,
            certified_accuracy=point.certified_accuracy,
            certified_interval=point.certified_interval,
            attacked_accuracy=point.attacked_accuracy,
            undecided_images=verdicts.count("undecided"),
            images=point.images,
            budget=point.budget,
            covers="lighting and darkening pixels" if self.erase else "lighting dark pixels only",
            median_certified_flips=float(np.median(np.maximum(flips, 0))),
            certified_flips=[count if count >= 0 else None for count in flips],
            **with_light,
            **readout_fields(params.model, params.images),
            **where,
        )
