"""`labctl defend`."""

from dataclasses import replace
from pathlib import Path

from labctl.core.options.defence import DefenceSettings
from labctl.reports import answer_tables
from labctl.workflows import fields
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.model_tests import Tested, left_out_field
from labctl.workflows.records import headlines
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Share


class Defended(Tested):
    """The new `model`, and its accuracy on clean images beside the undefended one's."""

    headline = "test_accuracy"
    test_accuracy: Share
    undefended_test_accuracy: Share
    validation_accuracy: Share | None
    images: int
    validation_images: int
    model: Path


class Defend(DefenceSettings, Job):
    """Train a model further on attacked images. Judge the result with `labctl robustness`."""

    title = "Adversarial training"
    commands = (Command("defend", "model"),)
    runs = (
        RunKind(
            "defend",
            title,
            headlines.validation_accuracy,
            (answer_tables.answered,),
            makes_a_model=True,
            is_whole_job=True,
        ),
    )

    model: fields.ModelFile
    out: fields.NewModel
    data: fields.ModelData = None

    def run(self, lab: Lab) -> Defended:
        from labctl import attacks
        from labctl.measurement.classification import Evaluation, evaluate
        from labctl.models.model import Model
        from labctl.workflows.input_checks import check_inputs

        start = Model.load(self.model)
        dataset = start.dataset(self.data).apart()
        check_inputs(lab, dataset.training, start, dataset.test)
        params = attacks.Defence(start, dataset.training, self.settings(DefenceSettings))
        defended = replace(lab.runner.run(attacks.defend, None, params), name=self.name)
        defended.save(self.out)
        before, after = (
            lab.runner.run(evaluate, None, Evaluation(one, dataset.test))
            for one in (start, defended)
        )
        return Defended(
            test_accuracy=after.accuracy,
            undefended_test_accuracy=before.accuracy,
            validation_accuracy=defended.history.get("validation_accuracy"),
            images=len(dataset.test),
            validation_images=defended.history.get("validation_images", 0),
            **left_out_field(dataset.test),
            model=self.out,
        )
