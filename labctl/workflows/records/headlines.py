"""The one figure by which a run is judged at a glance."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from labctl.core.intervals import accuracy_text
from labctl.runs.record import Record

SHARE = "share"


@dataclass(frozen=True)
class Headline:
    name: str
    value: float
    # `SHARE` for a fraction from 0 to 1.
    unit: str = SHARE
    # The number of images behind an accuracy, if it is known.
    images: int | None = None

    def __str__(self) -> str:
        if self.unit != SHARE:
            return f"{self.name} {self.value:.3g} {self.unit}".rstrip()
        figure = accuracy_text(self.value, self.images) if self.images else f"{self.value:.1%}"
        return f"{self.name} {figure}"


def headline_of(record: Record) -> Headline | None:
    """None unless the run has completed, and has such a figure."""
    if record.status == "completed":
        # A user's routine may share a name with one of ours, and return something else.
        with suppress(LookupError, TypeError, ValueError, AttributeError):
            return _READERS.get(record.routine, _any_accuracy)(record)
    return None


def _scored(name: str, comparison: Mapping[str, Any]) -> Headline:
    scores = comparison["bench"] or comparison["model"]
    return Headline(name, scores["accuracy"], images=scores["images"])


def _answered(record: Record, split: str, accuracy: float) -> Headline:
    rows = [row for row in record.rows("Answered", ["split", "classes"]) if row["split"] == split]
    images = len(rows[-1]["classes"]) if rows else None
    return Headline(f"{split.capitalize()} accuracy", accuracy, images=images)


def _twin(record: Record) -> Headline:
    kept = [row for row in record.rows("TwinJudged") if row["kept"]]
    return Headline("Mismatch", kept[-1]["mismatch"], "")


def _trained(record: Record) -> Headline:
    return _answered(record, "validation", record.detail["history"]["validation_accuracy"])


def _staged(record: Record) -> Headline:
    return _answered(record, "test", record.detail["history"]["stages"][-1]["test_accuracy"])


def _curve(record: Record) -> Headline:
    last = [point for point in record.detail if point["condition"] == "attacked"][-1]
    images = record.header["parameters"]["images"]["images"]
    return Headline(f"Accuracy at {last['budget']} flips", last["accuracy"], images=images)


def _replayed(record: Record) -> Headline:
    condition = [name for name in record.detail if name.startswith("attacked")][-1]
    return _scored(f"Accuracy, {condition},", record.detail[condition])


def _ensemble(record: Record) -> Headline:
    scores = record.detail["together"]
    return Headline("Accuracy", scores["accuracy"], images=scores["images"])


def _pool(record: Record) -> Headline:
    best = max(member["validation_accuracy"] for member in record.detail)
    images = record.header["parameters"]["splits"]["validation"]
    return Headline("Best validation accuracy", best, images=images)


def _pruned(record: Record) -> Headline:
    images = record.header["parameters"]["scores"]["test"]
    return Headline("Test accuracy", record.detail["test_accuracy"], images=images)


def _transferred(record: Record) -> Headline:
    rows = record.rows("Transferred")
    own = [row for row in rows if row["source"] == row["victim"] == "optical"][0]  # noqa: RUF015
    name = f"Optical accuracy at {own['budget']} flips"
    return Headline(name, own["accuracy"], images=len(own["answers"]))


def _curves(record: Record, quantity: str) -> dict[int, Any]:
    rows = record.rows("CurveFound", ["slm", "quantity", "values"])
    return {row["slm"]: row["values"] for row in rows if row["quantity"] == quantity}


def _darkest(record: Record) -> Headline:
    amplitude = _curves(record, "amplitude")[0]
    return Headline("Darkest input amplitude", float(amplitude.min() / amplitude.max()), "")


def _phase_range(record: Record) -> Headline:
    ranges_rad = [np.ptp(phase) for slm, phase in _curves(record, "phase_rad").items() if slm]
    return Headline("Least phase range", float(min(ranges_rad)), "rad")


def _last(table: str, field: str, name: str, unit: str = "") -> Callable[[Record], Headline]:
    return lambda record: Headline(
        name, float(np.max(record.rows(table, [field])[-1][field])), unit
    )


def _aligned(field: str, name: str, unit: str = "") -> Callable[[Record], Headline]:
    def read(record: Record) -> Headline:
        found = json.loads(record.rows("AlignmentFound")[-1]["alignment"])
        return Headline(name, float(found[field]), unit)

    return read


def _cross_check(record: Record) -> Headline:
    most_rad = np.nanmax([row["phase_rad"] for row in record.rows("CurvesCompared")])
    return Headline("Largest difference", float(most_rad), "rad")


def _angles(record: Record) -> Headline:
    best_rad = [row["merit"].max() for row in record.rows("AnglesChosen") if row["slm"]]
    return Headline("Least phase range expected", float(min(best_rad)), "rad")


def _faults(record: Record) -> Headline:
    found = record.rows("Finding", ["status"])
    return Headline("Faults", sum(row["status"] == "fault" for row in found), "")


def _certified(record: Record) -> Headline:
    last = max(record.rows("CertifiedPoint"), key=lambda point: point["budget"])
    name = f"Certified at {last['budget']} flips"
    return Headline(name, last["certified_accuracy"], images=last["images"])


def _refitted(record: Record) -> Headline:
    row = record.rows("ReadoutRefitted")[-1]
    return Headline("Refitted, on training images", row["accuracy_after"], images=row["frames"])


def _any_accuracy(record: Record) -> Headline:
    """The first accuracy in a result that is a mapping or a dataclass."""
    key = [key for key in record.detail if key.endswith("accuracy")][0]  # noqa: RUF015
    images = record.detail.get("images")
    name, share = key.replace("_", " ").capitalize(), float(record.detail[key])
    if not 0 <= share <= 1:
        return Headline(name, share, "")
    return Headline(name, share, images=images if isinstance(images, int) else None)


_READERS: dict[str, Callable[[Record], Headline]] = {
    "evaluate": lambda record: _scored("Accuracy", record.detail),
    "validate": lambda record: _scored("Validation accuracy", record.detail),
    "learn_twin": _twin,
    "attack": lambda record: _scored("Attacked accuracy", record.detail["attacked"]),
    "attack_curve": _curve,
    "certify": _certified,
    "replay": _replayed,
    "compare_networks": _transferred,
    "train": _trained,
    "defend": _trained,
    "fine_tune": _last("FineTuningStep", "bench_loss", "Last loss on the bench"),
    "refit_readout": _refitted,
    "train_pool": _pool,
    "prune": _pruned,
    "prune_pool": _staged,
    "boost": _staged,
    "tune_together": _staged,
    "evaluate_ensemble": _ensemble,
    "search_angles": _angles,
    "calibrate_amplitude": _darkest,
    "calibrate_input_phase": _last("InputPhaseFound", "phase_rad", "Input phase", "rad"),
    "calibrate_phase": _phase_range,
    "calibrate_in_place": _phase_range,
    "cross_check": _cross_check,
    "align": _aligned("uncertainty_px", "Uncertainty", "px"),
    "fit_model": _aligned("mismatch", "Mismatch"),
    "check_drift": _last("DriftChecked", "moved_px", "Largest move", "px"),
    "diagnose": _faults,
}
