"""A trained member, and its file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import h5py
import numpy as np
from numpy.typing import NDArray

from labctl.core import stamped
from labctl.models.ensembles.design import Design
from labctl.models.ensembles.passive import PassiveLayers
from labctl.models.model import Model, WindowedModel
from labctl.optics.passive.layout import Layout

_KIND, _VERSION = "member", 2


@dataclass(frozen=True, eq=False)
class Member:
    """One trained network of a pool, with its scores (image, label) by exact propagation.

    `efficiency` is the mean share of the light that reaches the detectors, from 0 to 1, on the
    validation images. `seconds` is the time that its training took.
    """

    design: Design
    optics: PassiveLayers | WindowedModel
    validation_scores: NDArray[np.float32]
    test_scores: NDArray[np.float32]
    efficiency: float
    seconds: float

    @property
    def passed(self) -> NDArray[np.float32]:
        """Its filter's amplitude."""
        optics = self.optics
        return (
            optics.passed if isinstance(optics, PassiveLayers) else optics.window.astype(np.float32)
        )

    def save(self, path: Path) -> None:
        """Write the member to a file of its own."""
        with stamped.writing(path, _KIND, _VERSION) as file:
            self.write_to(file)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a member's file from a pool's folder."""
        with stamped.reading(path, _KIND, _VERSION) as file:
            return cls.read_from(file)

    def write_to(self, group: h5py.Group) -> None:
        """Store the member in a group of an open HDF5 file."""
        group.attrs.update(efficiency=self.efficiency, seconds=self.seconds)
        group.attrs["design"] = self.design.model_dump_json()
        group["validation_scores"], group["test_scores"] = self.validation_scores, self.test_scores
        group["filter"] = self.passed
        if isinstance(self.optics, PassiveLayers):
            group["phases_rad"] = self.optics.phases_rad
            group.attrs["layout"] = self.optics.layout.model_dump_json()
        else:
            self.optics.model.write_to(group.create_group("model"))

    @classmethod
    def read_from(cls, group: h5py.Group) -> Self:
        """Read what `write_to` stored."""
        passed = group["filter"][()]
        optics: PassiveLayers | WindowedModel
        if "model" in group:
            optics = WindowedModel(Model.read_from(group["model"]), passed > 0)
        else:
            layout = Layout.model_validate_json(group.attrs["layout"])
            optics = PassiveLayers(layout, group["phases_rad"][()], passed)
        scores = (group["validation_scores"][()], group["test_scores"][()])
        figures = (float(group.attrs["efficiency"]), float(group.attrs["seconds"]))
        return cls(Design.model_validate_json(group.attrs["design"]), optics, *scores, *figures)
