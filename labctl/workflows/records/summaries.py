"""A run in words, and the model, calibration and bench file behind it."""

from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Self

from labctl.runs.contents import labels_of, model_in, section
from labctl.runs.record import Record, name_in
from labctl.workflows.records.headlines import Headline, headline_of

_TITLES = {
    "calibrate_amplitude": "Amplitude curves",
    "calibrate_phase": "Phase curves",
    "search_angles": "Polariser and plate angles",
    "calibrate_input_phase": "SLM0's phase",
    "calibrate_in_place": "Curves measured in place",
    "cross_check": "Curves measured in place, as a check",
    "align": "Alignment",
    "fit_model": "Model fit",
    "learn_twin": "Learning the twin",
    "follow_drift": "Following a drift",
    "refit": "Fitting the model again",
    "settle_handwork": "Handwork",
    "validate": "Validation on the bench",
    "check_drift": "Drift check",
    "diagnose": "Bench diagnosis",
    "fine_tune": "Fine-tuning on the bench",
    "refit_readout": "Refitting the read-out",
    "train": "Training",
    "deploy": "Masks shown",
    "show_masks": "Masks shown",
    "evaluate": "Classification",
    "attack": "Attack",
    "attack_curve": "Robustness",
    "certify": "Certificates",
    "replay": "An attack, replayed",
    "train_pool": "The pool",
    "prune": "Pruning",
    "prune_pool": "Pruning",
    "boost": "New members, trained on the errors",
    "tune_together": "Tuning together",
    "evaluate_ensemble": "Classification by an ensemble",
    "defend": "Adversarial training",
    "compare_networks": "Beside an MLP and a CNN",
}
# These routines return a model, and their job's `out` is its file.
_MAKERS = ("train", "defend", "fine_tune", "refit_readout", "prune_pool", "boost", "tune_together")
_JOBS_WITH_FOLDERS = ("run_demo", "run_study")


@dataclass(frozen=True)
class Source:
    """A model, a calibration or a bench that a run used or made."""

    name: str
    # Empty if it had no file of its own.
    path: str = ""
    identity: str = ""

    def __str__(self) -> str:
        details = ", ".join(filter(None, (self.path, self.identity)))
        return f"{self.name} ({details})" if self.name and details else self.name or details


@dataclass(frozen=True)
class RunSummary:
    routine: str
    started: str
    status: str
    name: str
    model: str
    labels: str
    seed: int | None
    # "real", "emulated" or "simulated", or None without a bench.
    nature: str | None
    headline: Headline | None

    @classmethod
    def of(cls, record: Record) -> Self:
        given, model = section(record.header, "parameters"), sources_of(record).get("model")
        trained = section(model_in(record), "history", "settings")
        seeds = (one.get("seed") for one in (given, section(given, "settings"), trained))
        return cls(
            record.routine,
            record.started,
            record.status,
            name_in(record.header),
            model.name if model else "",
            ", ".join(labels_of(record)),
            next((seed for seed in seeds if isinstance(seed, int)), None),
            record.header.get("nature"),
            headline_of(record),
        )


def title_of(routine: str) -> str:
    return _TITLES.get(routine, routine.replace("_", " ").strip().capitalize())


def sources_of(record: Record) -> dict[str, Source]:
    """Those of "model", "calibration" and "bench" that the run had."""
    spec, used, found = section(record.header, "spec"), model_in(record), {}
    out = "" if spec.get("job") in _JOBS_WITH_FOLDERS else spec.get("out") or ""
    # A model that is tested in the job that made it has not been loaded from its file.
    if record.routine in _MAKERS or (used and not used.get("path") and out):
        masks = section({"made": record.detail}, "made").get("masks") or used.get("masks")
        found["model"] = _source(spec.get("name"), out, masks)
    elif used:
        found["model"] = _source(used.get("name"), used.get("path"), used.get("masks"))

    known = section(record.header, "parameters", "calibration") or section(used, "calibration")
    if spec.get("job") == "calibrate":
        found["calibration"] = _source(spec.get("name"), out)
    elif "identity" in known:
        own = known.get("path") or section(used, "history").get("calibration_file")
        # Failing that, a model's file holds its calibration.
        name, path = _source(known.get("name"), own).name, own or used.get("path") or ""
        found["calibration"] = Source(name, path, known["identity"])

    if bench := section(record.header, "bench"):
        path = spec.get("bench")
        found["bench"] = Source(bench.get("name", ""), path if isinstance(path, str) else "")
    return {kind: source for kind, source in found.items() if str(source)}


def _source(name: str | None, path: str | None, identity: str | None = None) -> Source:
    # This kind of path splits at both slashes, so a record may come from any system.
    return Source(name or PureWindowsPath(path or "").stem, path or "", identity or "")
