"""`labctl train`."""

import time
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from labctl.reports import answer_tables
from labctl.workflows import fields
from labctl.workflows.job import Job
from labctl.workflows.lab import Lab
from labctl.workflows.model_tests import WithReadout, readout_fields
from labctl.workflows.recipes import TrainingOptions, train_and_keep_defence
from labctl.workflows.records import headlines
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Share


class Trained(WithReadout):
    """The new `model`, and its accuracy on the test `images`, in the model."""

    headline = "test_accuracy"
    test_accuracy: Share
    validation_accuracy: Share | None
    images: int
    validation_images: int
    seconds: float
    model: Path


class Train(TrainingOptions, Job):
    """Train the masks' grey levels on measured curves, then test them in the model."""

    title = "Training"
    runs = (
        RunKind(
            "train",
            title,
            headlines.validation_accuracy,
            (answer_tables.answered,),
            makes_a_model=True,
            is_whole_job=True,
        ),
    )

    curves: fields.CalibrationFile = Field(
        description="A calibration, or a table of grey,amplitude,phase_rad."
    )
    out: fields.NewModel
    data: fields.Data = None
    labels: fields.Labels = ("1", "2", "7")
    geometry: fields.Layout = None
    input_px: fields.InputSide = None
    window_px: fields.WindowSide = None
    start: fields.OptionalModel = Field(
        default=None, description="Start from this model's masks, and keep its recipe."
    )
    checkpoint: fields.Checkpoint = None

    def run(self, lab: Lab) -> Trained:
        from labctl.data.images import ImageSource
        from labctl.measurement.classification import Evaluation, evaluate
        from labctl.models.model import Model
        from labctl.training import Training
        from labctl.training.sizes import sized
        from labctl.workflows.curve_files import calibration_for
        from labctl.workflows.input_checks import check_data

        started_s = time.perf_counter()
        start = None if self.start is None else Model.load(self.start)
        settings = self.training_settings(start, may_change=("grey_levels", "propagator"))
        sizes = len(self.labels), self.input_px, self.window_px, start.geometry if start else None
        calibration = calibration_for(
            self.curves,
            self.geometry,
            lab,
            lambda known: sized(known, *sizes, lab.display.say, self.effort),
        )
        size_px = calibration.geometry.input_px
        source = ImageSource.read(self.data, self.labels, size_px)
        dataset = source.dataset() if start is None else start.dataset_in(source)
        dataset = check_data(lab, dataset, size_px, settings.input_mode)
        params = Training(
            dataset.training, calibration, settings, lab.stop_early, start, self.checkpoint
        )
        model = replace(train_and_keep_defence(lab.runner, params), name=self.name)
        model.save(self.out)
        tested = lab.runner.run(evaluate, None, Evaluation(model, dataset.test))
        return Trained(
            test_accuracy=tested.accuracy,
            validation_accuracy=model.history.get("validation_accuracy"),
            images=len(dataset.test),
            validation_images=model.history.get("validation_images", 0),
            **readout_fields(model, dataset.test),
            seconds=time.perf_counter() - started_s,
            model=self.out,
        )
