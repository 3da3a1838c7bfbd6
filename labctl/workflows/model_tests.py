"""What the jobs that test a model share, in their specs and in their results."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from labctl.workflows import fields
from labctl.workflows.bench_use import place_of, using_bench
from labctl.workflows.job import Job
from labctl.workflows.lab import Lab
from labctl.workflows.result import Result, Share

if TYPE_CHECKING:
    from labctl.data import Dataset, LabelledImages
    from labctl.models.calibration import Calibration
    from labctl.models.classifier import Classifier
    from labctl.models.ensembles.ensemble import Ensemble

T = TypeVar("T")


class Measured(Result):
    """Where it was measured: in the "model", or on a bench such as the "simulated bench"."""

    measured_in: str
    record: Path


class Tested(Result):
    """How many test images were left out because training had used them, if any were."""

    left_out_images: int = 0


class WithReadout(Tested):
    """What the computer adds to the optics, if the model has a read-out."""

    readout_multiply_adds: int | None = None
    # That of the same read-out behind blank masks, in the model.
    untrained_optics_accuracy: Share | None = None


class InModelOrOnBench(Job):
    """A job of one recorded run, which uses light if a bench is named."""

    bench: fields.OptionalBench = None
    check_drift: fields.ChecksDrift = True

    def measure(
        self, lab: Lab, routine: Callable[..., T], params: object, known: "Calibration | None"
    ) -> tuple[T, dict[str, Any]]:
        """The routine's result, and the fields of `Measured`."""
        source = self.bench
        with (
            using_bench(lab, source, known, self.check_drift) if source else nullcontext() as bench
        ):
            found = lab.measure(routine, bench, params)
        return found, {"measured_in": place_of(bench), "record": lab.runner.written[-1]}


class OnTestImages(InModelOrOnBench):
    """A job that shows a model its test images."""

    model: fields.ClassifierFile
    data: fields.ModelData = None
    limit: fields.Limit = None
    report: fields.Report = None

    def load(self, lab: Lab) -> "tuple[Classifier, Dataset, LabelledImages]":
        """The model, its data, and the test images to use."""
        from labctl.models.loading import load_classifier
        from labctl.workflows.input_checks import check_inputs

        model = load_classifier(self.model)
        dataset = model.dataset(self.data)
        check_inputs(lab, dataset.test, model)
        return model, dataset, dataset.test.first(self.limit)


def left_out_field(images: "LabelledImages") -> dict[str, Any]:
    """That of `Tested`, if it has anything to say."""
    return {"left_out_images": images.left_out} if images.left_out else {}


def last_stage_fields(ensemble: "Ensemble", kind: type[Result]) -> dict[str, Any]:
    """What that kind of result has of the ensemble's last stage, with the counts of its images."""
    stage = ensemble.history["stages"][-1]
    return {name: value for name, value in stage.items() if name in kind.model_fields} | {
        "images": len(ensemble.test_labels),
        "validation_images": len(ensemble.validation_labels),
    }


def readout_fields(model: "Classifier", images: "LabelledImages") -> dict[str, Any]:
    """Those of `WithReadout` that the model has."""
    from labctl.models.model import Model
    from labctl.models.prediction import Predictor
    from labctl.models.scores import Scores

    found = left_out_field(images)
    if not isinstance(model, Model) or model.readout is None:
        return found
    found["readout_multiply_adds"] = model.readout.multiply_adds
    if (blank := model.with_untrained_optics()) is not None:
        scores = Scores(images.classes, Predictor(blank).powers(blank.inputs(images)))
        found["untrained_optics_accuracy"] = scores.accuracy
    return found
