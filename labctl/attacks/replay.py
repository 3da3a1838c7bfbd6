"""A recorded attack's very images, classified again: on another day, bench or model."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labctl.attacks.attacker import Identified, Shown
from labctl.bench import Bench
from labctl.core import files
from labctl.core.errors import InputError
from labctl.core.fingerprints import fingerprint
from labctl.measurement.classification import Evaluator
from labctl.models.classifier import Classifier
from labctl.models.loading import load_classifier
from labctl.models.scores import Comparison
from labctl.runs import Record, RunContext, emits
from labctl.runs.runner import differences


@dataclass(frozen=True)
class Replay:
    record: Record
    model: Classifier

    def __post_init__(self) -> None:
        theirs, model = recorded_model(self.record), self.model
        pairs = {
            "labels": (",".join(theirs["labels"]), ",".join(model.labels)),
            "input mode": (theirs["input_mode"], model.input_mode),
            "input_px": (self.sets[0]["images"].shape[-1], model.geometry.input_px),
        }
        for name, (then, now) in pairs.items():
            if then != now:
                raise InputError(f"That attack had {name} = {then}, but this model has {now}.")

    @cached_property
    def sets(self) -> list[dict[str, Any]]:
        return self.record.rows(Shown)

    @cached_property
    def unseen(self) -> NDArray[np.bool_]:
        """Which images may test this model. A record of labctl 0.1 does not say which they were."""
        rows = [row for row in self.record.rows(Identified) if row["split"] == "test"]
        if not rows or _is_same_model(recorded_model(self.record), self.model.summary()):
            return np.ones(len(self.sets[0]["classes"]), bool)
        source = self.record.header["parameters"]["images"]["source"]
        hashes = np.ascontiguousarray(rows[0]["hashes"]).view("<u8").ravel()
        unseen = ~np.isin(hashes, self.model.seen_in(source).used)
        if not unseen.any():
            raise InputError("This model was trained with all of that attack's images.")
        return unseen

    def summary(self) -> dict[str, Any]:
        path = self.record.path
        return {"record": path.absolute(), "identity": fingerprint(path), "model": self.model}


def recorded_model(record: Record) -> dict[str, Any]:
    """The summary of the model that was attacked."""
    if not record.rows(Shown, ["budget"]):
        raise InputError(f"{record.path} holds no attack's images.")
    model = record.header["parameters"]["model"]
    return model | {"path": model["path"] and record.move.found(model["path"])}


def attacked_model(record: Record) -> Classifier:
    """From its file or, if another model has taken that name, from the earlier files."""
    then = recorded_model(record)
    if not then["path"]:
        raise InputError("That record does not say where its model is. Name it with --model.")
    for path in files.versions_of(Path(then["path"])):
        if _is_same_model(then, (model := load_classifier(path)).summary()):
            return model
    raise InputError(
        f"The model that was attacked is no longer at {then['path']}. Name a model with --model."
    )


def _is_same_model(then: dict[str, Any], now: dict[str, Any]) -> bool:
    """From their summaries. An older record has neither the geometry nor the masks."""
    known = then["calibration"].keys() & {"identity", "geometry"}
    return (
        then.get("masks") in (None, now.get("masks"))
        and then["history"].keys() == now["history"].keys()
        and not differences(then["history"], now["history"])
        and all(then["calibration"][key] == now["calibration"][key] for key in known)
    )


@emits(Evaluator)
def replay(bench: Bench | None, params: Replay, run: RunContext) -> dict[str, Comparison]:
    """By condition, with the budget if there were several."""
    if not _is_same_model(recorded_model(params.record), params.model.summary()):
        run.warn("This is not the model that was attacked.")
    if left_out := np.count_nonzero(~params.unseen):
        run.warn(f"Test images that are left out, because training used them: {left_out}.")
    evaluator, found = Evaluator(bench, params.model, run), {}
    for row in params.sets:
        name, images = row["condition"], row["images"][params.unseen]
        if len(params.sets) > 3 and name != "clean":
            name += f" at {row['budget']:.10g}"
        images = images > 0 if params.model.input_mode == "binary" else images
        found[name] = evaluator.compare(images, row["classes"][params.unseen].astype(int), name)
    return found
