"""`labctl evaluate`."""

from labctl.reports import answer_tables
from labctl.workflows.job import Command
from labctl.workflows.lab import Lab
from labctl.workflows.model_tests import Measured, OnTestImages, WithReadout, readout_fields
from labctl.workflows.records import headlines
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Share


class Evaluated(WithReadout, Measured):
    """The `accuracy` and the `confusion` where they were measured, and the model's accuracy."""

    headline = "accuracy"
    accuracy: Share
    model_accuracy: Share
    images: int
    labels: list[str]
    # (true label, answer)
    confusion: list[list[int]]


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

    def run(self, lab: Lab) -> Evaluated:
        from labctl.measurement.classification import Evaluation, evaluate

        model, _, images = self.load(lab)
        found, where = self.measure(lab, evaluate, Evaluation(model, images), model.calibration)
        return Evaluated(
            accuracy=found.accuracy,
            model_accuracy=found.model.accuracy,
            images=len(images),
            labels=list(model.labels),
            confusion=found.measured.confusion.tolist(),
            **readout_fields(model, images),
            **where,
        )
