"""`labctl evaluate`."""

from pydantic import Field

from labctl.core.options.fields import Photons, Seed
from labctl.reports import answer_tables
from labctl.workflows.job import Command
from labctl.workflows.lab import Lab
from labctl.workflows.model_tests import Measured, OnTestImages, WithReadout, readout_fields
from labctl.workflows.records import headlines
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Share


class Evaluated(WithReadout, Measured):
    """The `accuracy` and the `confusion` where they were measured, and the model's accuracy.

    `photons` adds shot noise. The last four fields say what the light costs, and each is left out
    if it cannot be known.
    """

    headline = "accuracy"
    accuracy: Share
    model_accuracy: Share
    images: int
    labels: list[str]
    # (true label, answer)
    confusion: list[list[int]]
    photons: float | None = None
    noiseless_accuracy: Share | None = None
    # A fraction, but no `Share`: it is often far below 0.1 %, and is no count of images.
    share_on_detectors: float | None = None
    photons_per_image: float | None = None
    energy_per_image_j: float | None = None
    images_per_s: float | None = None

    def report_lines(self) -> dict[str, str]:
        lossless = "in the model, without the fixed losses of glass and polarisers"
        lines = {}
        if self.noiseless_accuracy is not None:
            lines["Accuracy with shot noise"] = f"{self.accuracy:.1%}"
            lines["Accuracy without it"] = f"{self.noiseless_accuracy:.1%}"
        if (share := self.share_on_detectors) is not None:
            lines["Share of the laser on the detectors"] = f"{100 * share:.3g}% {lossless}"
        if (photons := self.photons_per_image) is not None:
            lines["Light that an image needs"] = (
                f"{photons:.2g} photons, or {self.energy_per_image_j:.2g} J, from the laser, "
                f"{lossless}. Shot noise then spoils one answer in a hundred."
            )
        if self.images_per_s is not None:
            lines["Images per second"] = f"{self.images_per_s:.3g} on the {self.measured_in}"
        return lines


class Evaluate(OnTestImages):
    """Classify the test images, in the model or on a bench."""

    title = "Classification"
    commands = (Command("evaluate", "model"),)
    runs = (
        RunKind(
            "evaluate",
            title,
            lambda record: headlines.compared("Accuracy", record.detail),
            answer_tables.OF_A_CLASSIFICATION,
            is_whole_job=True,
        ),
    )

    photons: Photons = Field(
        default=None,
        description="In the model, add shot noise: so many photons leave the laser for each image "
        "and member.",
    )
    seed: Seed = 0

    def run(self, lab: Lab) -> Evaluated:
        from labctl.measurement.classification import CostedComparison, CostedEvaluation, evaluate
        from labctl.models.shot_noise import check_in_the_model

        check_in_the_model(self.photons, self.bench)
        model, _, images = self.load(lab)
        params = CostedEvaluation(model, images, self.photons, self.seed)
        found, where = self.measure(lab, evaluate, params, model.calibration)
        assert isinstance(found, CostedComparison)
        light = vars(found.cost) | {"images_per_s": found.images_per_s}
        if self.photons is not None:
            light |= {"photons": self.photons, "noiseless_accuracy": found.noiseless_accuracy}
        return Evaluated(
            accuracy=found.accuracy,
            model_accuracy=found.model.accuracy,
            images=len(images),
            labels=list(model.labels),
            confusion=found.measured.confusion.tolist(),
            **{name: value for name, value in light.items() if value is not None},
            **readout_fields(model, images),
            **where,
        )
