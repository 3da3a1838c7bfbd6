"""`labctl ensemble evaluate`."""

from pydantic import Field

from labctl.core.options.fields import ComputeDevice, Photons, Seed
from labctl.reports import answer_tables
from labctl.runs import Record
from labctl.workflows import fields
from labctl.workflows.job import Command
from labctl.workflows.lab import Lab
from labctl.workflows.model_tests import InModelOrOnBench, Measured, Tested, left_out_field
from labctl.workflows.records.headlines import Headline
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Share


class EnsembleEvaluated(Tested, Measured):
    """The ensemble's `accuracy`, and each member's `alone`. `photons` adds shot noise."""

    headline = "accuracy"
    accuracy: Share
    alone: dict[str, Share]
    images: int
    photons: float | None = None
    noiseless_accuracy: Share | None = None


def _together(record: Record) -> Headline:
    scores = record.detail["together"]
    return Headline("Accuracy", scores["accuracy"], images=scores["images"])


_TABLES = (answer_tables.answered, answer_tables.ensemble_readings, answer_tables.detectors)


class EvaluateEnsemble(InModelOrOnBench):
    """Classify the test images with the ensemble, and with each member alone."""

    title = "Classification by an ensemble"
    commands = (Command("ensemble evaluate", "ensemble"),)
    runs = (RunKind("evaluate_ensemble", title, _together, _TABLES, is_whole_job=True),)

    ensemble: fields.EnsembleFile
    data: fields.ModelData = None
    limit: fields.Limit = None
    device: ComputeDevice = "auto"
    photons: Photons = Field(
        default=None,
        description="In the model, add shot noise: so many photons for each image and member.",
    )
    seed: Seed = 0

    def run(self, lab: Lab) -> EnsembleEvaluated:
        from labctl import ensembles
        from labctl.workflows.input_checks import check_inputs

        ensemble = ensembles.Ensemble.load(self.ensemble)
        calibration = ensemble.for_the_bench().calibration if self.bench else None
        check_inputs(lab, images := ensemble.dataset(self.data).test, ensemble)
        images = images.first(self.limit)
        params = ensembles.EnsembleEvaluation(
            ensemble, images, self.device, self.photons, self.seed
        )
        found, more = self.measure(lab, ensembles.evaluate_ensemble, params, calibration)
        more |= left_out_field(images)
        if found.without_noise is not None:
            more |= {"photons": self.photons, "noiseless_accuracy": found.without_noise.accuracy}
        alone = {f"member {index}": one.accuracy for index, one in enumerate(found.alone)}
        return EnsembleEvaluated(
            accuracy=found.together.accuracy, alone=alone, images=len(images), **more
        )
