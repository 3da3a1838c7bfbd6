"""Chosen members with their weights, and their file."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from labctl.core import places, stamped
from labctl.core.errors import InputError
from labctl.core.notebooks import DrawsItself
from labctl.core.text import in_short
from labctl.data.seen import Seen
from labctl.data.splits import Splits
from labctl.models.bench_ensemble import BenchEnsemble
from labctl.models.ensembles.member import Member
from labctl.models.ensembles.passive import PassiveLayers
from labctl.models.model import WindowedModel
from labctl.models.own_data import KnowsItsImages

_KIND, _VERSION = "ensemble", 2


@dataclass(frozen=True, eq=False)
class Ensemble(DrawsItself, KnowsItsImages):
    """Networks that classify together: their scores are added with `weights` (member, label).

    `validation_labels` and `test_labels` (image,) are the classes of the images that the members'
    stored scores are for. `history` holds its `data` and the `stages` that made it, each with its
    accuracies. `path` is the file from which it was loaded.
    """

    members: tuple[Member, ...]
    weights: NDArray[np.float32]
    labels: tuple[str, ...]
    validation_labels: NDArray[np.int64]
    test_labels: NDArray[np.int64]
    history: dict[str, Any] = field(default_factory=dict)
    path: Path | None = None
    # The images that it was trained with.
    seen: Seen | None = field(default=None, kw_only=True)

    def __repr__(self) -> str:
        kind = "for the bench" if self.is_for_the_bench else "of passive networks"
        return f"<Ensemble {kind}: {len(self.members)} members; labels {in_short(self.labels)}>"

    @property
    def is_for_the_bench(self) -> bool:
        """Whether its members are models for the bench, and not the paper's passive networks."""
        return isinstance(self.members[0].optics, WindowedModel)

    def for_the_bench(self) -> BenchEnsemble:
        """What `evaluate` and `attack` take in place of a model."""
        members = tuple(m.optics for m in self.members if isinstance(m.optics, WindowedModel))
        if not members:
            raise InputError(
                "This ensemble is of the paper's passive networks, which run on no LC 2012 bench. "
                "Use `labctl ensemble evaluate`, or a pool with a [bench] table."
            )
        return BenchEnsemble(members, self.weights, self.history, self.path, self.seen)

    @property
    def input_px(self) -> int:
        """The side of the images that its members are shown."""
        optics = self.members[0].optics
        return optics.layout.image_px if isinstance(optics, PassiveLayers) else len(optics.window)

    def splits(self, source: Path | str | None = None) -> Splits:
        """Its three sets of images, from `source` or else from where they were in training."""
        dataset = self.dataset(source)
        return Splits.of(dataset, self.seen)

    def summary(self) -> dict[str, Any]:
        """What a run's record stores about the ensemble."""
        given = {key: getattr(self, key) for key in ("path", "labels", "history")}
        return given | {"members": len(self.members)}

    def save(self, path: Path | str) -> None:
        """Write the ensemble, with all its members, to one file."""
        with stamped.writing(path, _KIND, _VERSION) as file:
            places.remember_folder(file, path, self.history.get("data", {}))
            file["weights"], file["labels"] = self.weights, list(self.labels)
            file["validation_labels"], file["test_labels"] = (
                self.validation_labels,
                self.test_labels,
            )
            file.attrs["history"] = json.dumps(self.history)
            if self.seen is not None:
                self.seen.write_to(file)
            for index, member in enumerate(self.members):
                member.write_to(file.create_group(f"members/{index}"))

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Read an ensemble's file. Raises InputError if it is damaged or of another kind."""
        with stamped.reading(path, _KIND, _VERSION) as file:
            weights = file["weights"][()]
            members = (Member.read_from(file[f"members/{i}"]) for i in range(len(weights)))
            labels, history = tuple(file["labels"].asstr()), json.loads(file.attrs["history"])
            places.follow_data(file, path, history.get("data", {}))
            classes = (file["validation_labels"][()], file["test_labels"][()])
            path, seen = Path(path).absolute(), Seen.read_from(file)
            return cls(tuple(members), weights, labels, *classes, history, path, seen=seen)
