"""A pool on disk: `pool.h5` says what it is, and `members` has a file for each finished one."""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from labctl.core import destinations, files, places, stamped
from labctl.core.errors import InputError
from labctl.core.options.ensembles import Schedule
from labctl.core.options.training import TrainingSettings
from labctl.core.text import change_to
from labctl.data.images import ImageSource
from labctl.data.recall import recalled
from labctl.data.seen import Seen
from labctl.data.splits import Splits
from labctl.ensembles.pool_context import PoolContext
from labctl.ensembles.score_table import ScoreTable
from labctl.models.ensembles.member import Member
from labctl.models.model import WindowedModel
from labctl.runs.work import Part

_KIND, _VERSION = "pool", 2


class _PoolFile(Part):
    """`pool.h5`, which says what all the members are made from."""

    def _read(self) -> dict[str, Any]:
        job = PoolFolder(self.path.parent)._attribute("job")
        # Format 2 left out a schedule's later settings where they had their defaults.
        if job.get("training"):
            job["training"] = Schedule(**job["training"]).model_dump(mode="json")
        if job.get("bench"):
            job["bench"] = TrainingSettings(**job["bench"]).model_dump(mode="json")
        return {"made_from": job}


class PoolFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)

    def member_path(self, name: str) -> Path:
        return self.path / "members" / f"{name}.member"

    def finished(self) -> list[str]:
        paths = (self.path / "members").glob("[!.]*.member")
        return sorted(path.stem for path in paths)

    def check(self) -> None:
        """Refuse a folder in which a pool would harm other files, or could not tell its own."""
        destinations.check_output_folder(self.path)
        destinations.check_output_file(self.path / "pool.h5", replaces=_KIND)
        if self.finished():
            self._attribute("job")  # Without a sound pool.h5, nothing says what the members are.

    def stale(self, context: PoolContext) -> dict[str, list[str]]:
        """The finished members that are not this pool's, each with the names of what changed."""
        names, designs = self.finished(), context.pool.designs()
        if changes := _PoolFile(self.path / "pool.h5", _job(context)).changes():
            return dict.fromkeys(names, changes)
        found = {}
        for name in names:
            member = Member.load(self.member_path(name))
            if member.design != designs.get(name):
                found[name] = ["members"]
            elif isinstance(member.optics, WindowedModel):
                # The calibration's identity leaves these out, but each member has stored them.
                then, now = member.optics.model.calibration, context.calibration
                keys = ("geometry", "sensor")
                if changes := [key for key in keys if getattr(then, key) != getattr(now, key)]:
                    found[name] = changes
        return found

    def begin(self, context: PoolContext, say: Callable[[str], None]) -> None:
        """Afterwards, every member in the folder is this pool's."""
        if stale := self.stale(context):
            kept = self._copy_to_earlier()
            for name in stale:
                files.retry_while_locked(self.member_path(name).unlink)
            changes = list(dict.fromkeys(one for some in stale.values() for one in some))
            members = "One member is" if len(stale) == 1 else f"{len(stale)} members are"
            say(f"{members} out of date, because of {change_to(changes)}.")
            say(f"The earlier pool is kept as {kept}.")
        splits = context.splits
        with stamped.writing(self.path / "pool.h5", _KIND, _VERSION, keep=False) as file:
            file.attrs["job"] = json.dumps(_job(context))
            file.attrs["data"] = json.dumps(splits.summary() | {"identity": splits.identity})
            places.remember_folder(file, self.path / "pool.h5", splits.summary())
            file["validation_labels"] = splits.validation.classes
            file["test_labels"] = splits.test.classes
            splits.seen.write_to(file)

    @property
    def data(self) -> dict[str, Any]:
        with stamped.reading(path := self.path / "pool.h5", _KIND, _VERSION) as file:
            places.follow_data(file, path, data := json.loads(file.attrs["data"]))
        return data

    @property
    def seen(self) -> Seen | None:
        with stamped.reading(self.path / "pool.h5", _KIND, _VERSION) as file:
            return Seen.read_from(file)

    def splits_of(self, source: ImageSource) -> Splits:
        """The splits for a new pool or, if these are its images, those that it was begun with."""
        if self.finished() and tuple((data := self.data)["labels"]) == source.labels:
            with suppress(InputError):  # These are other images.
                seen = self.seen or recalled({"data": data}, source)
                if (own := Splits.of(source.dataset_for(seen), seen)).identity == data["identity"]:
                    return own
        return Splits.of(source.dataset())

    def scores(self, names: list[str]) -> ScoreTable:
        with stamped.reading(self.path / "pool.h5", _KIND, _VERSION) as file:
            classes = file["validation_labels"][()], file["test_labels"][()]
        labels, efficiencies = tuple(self.data["labels"]), np.empty(len(names))
        both = [np.empty((len(names), len(one), len(labels)), np.float32) for one in classes]
        for index, name in enumerate(names):
            member = Member.load(self.member_path(name))
            if member.validation_scores.shape + member.test_scores.shape != (
                both[0].shape[1:] + both[1].shape[1:]
            ):
                raise InputError(f"{self.member_path(name)} is from a pool of other images.")
            both[0][index], both[1][index] = member.validation_scores, member.test_scores
            efficiencies[index] = member.efficiency
        return ScoreTable(both[0], classes[0], both[1], classes[1], labels, efficiencies)

    def _copy_to_earlier(self) -> Path:
        """The copy is a whole pool, which can still be pruned."""
        copy = PoolFolder(files.earlier_path(self.path / "pool.h5", suffix=""))
        (copy.path / "members").mkdir(parents=True)
        shutil.copyfile(self.path / "pool.h5", copy.path / "pool.h5")
        for name in self.finished():
            shutil.copyfile(self.member_path(name), copy.member_path(name))
        return copy.path

    def _attribute(self, name: str) -> dict[str, Any]:
        with stamped.reading(self.path / "pool.h5", _KIND, _VERSION) as file:
            return json.loads(file.attrs[name])


def _job(context: PoolContext) -> dict[str, Any]:
    calibration = context.calibration
    return context.pool.model_dump(mode="json", exclude={"members", "format_version"}) | {
        "images": context.splits.identity,
        "labels": list(context.splits.labels),
        "curves": calibration and calibration.identity,
    }
