"""A run in words, and the model, calibration and bench file behind it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Self

from labctl.core import files
from labctl.core.errors import InputError
from labctl.runs.contents import labels_of, model_in, section
from labctl.runs.record import Record, name_in
from labctl.workflows.fields import Writes
from labctl.workflows.job import all_jobs
from labctl.workflows.records.declared import headline_of, run_kind_of
from labctl.workflows.records.headlines import Headline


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

    def file(self, identity_of: Callable[[Path], object]) -> Path:
        """Its path or, if another file has taken that name since, its place among the earlier."""
        versions = files.versions_of(path := Path(self.path))
        if self.identity and versions != [path]:
            for version in versions:
                with suppress(InputError):  # A damaged version is not the one.
                    if identity_of(version) == self.identity:
                        return version
        return path


@dataclass(frozen=True)
class RunSummary:
    """What the list of runs shows of a record."""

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
        """Read it from the record."""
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
    """What the window and the list of runs call that routine's runs."""
    return run_kind_of(routine).title


def sources_of(record: Record) -> dict[str, Source]:
    """Those of "model", "calibration" and "bench" that the run had."""
    spec, used, found = section(record.header, "spec"), model_in(record), {}
    job = all_jobs().get(spec.get("job", ""))
    writes = job.marked(Writes).get("out") if job else None
    out = "" if writes and writes.is_folder else spec.get("out") or ""
    # A model that is tested in the job that made it has not been loaded from its file.
    if run_kind_of(record.routine).makes_a_model or (used and not used.get("path") and out):
        masks = section({"made": record.detail}, "made").get("masks") or used.get("masks")
        found["model"] = _source(spec.get("name"), out, masks)
    elif used:
        found["model"] = _source(used.get("name"), used.get("path"), used.get("masks"))

    known = section(record.header, "parameters", "calibration") or section(used, "calibration")
    if writes and writes.suffix == ".calibration":
        found["calibration"] = _source(spec.get("name"), out)
    elif "identity" in known:
        own = known.get("path") or section(used, "history").get("calibration_file")
        # Failing that, a model's file holds its calibration.
        name, path = _source(known.get("name"), own).name, own or used.get("path") or ""
        found["calibration"] = Source(name, path, known["identity"])

    if bench := section(record.header, "bench"):
        path = spec.get("bench")
        found["bench"] = Source(bench.get("name", ""), path if isinstance(path, str) else "")
    follow = record.move.found
    return {kind: replace(one, path=follow(one.path)) for kind, one in found.items() if str(one)}


def _source(name: str | None, path: str | None, identity: str | None = None) -> Source:
    # This kind of path splits at both slashes, so a record may come from any system.
    return Source(name or PureWindowsPath(path or "").stem, path or "", identity or "")
