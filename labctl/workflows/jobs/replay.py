"""`labctl replay`."""

from pydantic import Field

from labctl.reports import answer_tables
from labctl.runs import Record
from labctl.workflows import fields
from labctl.workflows.job import Command
from labctl.workflows.lab import Lab
from labctl.workflows.model_tests import InModelOrOnBench, Measured, Tested
from labctl.workflows.records import headlines
from labctl.workflows.records.headlines import Headline
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Share


class Replayed(Tested, Measured):
    """The `accuracies` of the recorded sets of images, by condition."""

    accuracies: dict[str, Share]


def _last_attacked(record: Record) -> Headline:
    condition = [name for name in record.detail if name.startswith("attacked")][-1]
    return headlines.compared(f"Accuracy, {condition},", record.detail[condition])


class ReplayAttack(InModelOrOnBench):
    """Classify a recorded attack's very images again, in a model or on a bench."""

    title = "An attack, replayed"
    commands = (Command("replay", "record"),)
    runs = (
        RunKind(
            "replay", title, _last_attacked, answer_tables.OF_A_CLASSIFICATION, is_whole_job=True
        ),
    )

    record: fields.RecordFile = Field(description="The record of an attack.")
    model: fields.OptionalModel = Field(
        default=None, description="By default, the model that was attacked."
    )
    report: fields.Report = None

    def run(self, lab: Lab) -> Replayed:
        from labctl.attacks.replay import Replay, attacked_model, replay
        from labctl.models.loading import load_classifier

        record = Record(self.record)
        model = load_classifier(self.model) if self.model else attacked_model(record)
        params = Replay(record, model)
        found, where = self.measure(lab, replay, params, params.model.calibration)
        if left_out := int((~params.unseen).sum()):
            where["left_out_images"] = left_out
        return Replayed(accuracies={name: one.accuracy for name, one in found.items()}, **where)
