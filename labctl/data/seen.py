"""The images that went into a model."""

import base64
from dataclasses import dataclass, field
from typing import Self

import h5py
import numpy as np

from labctl.data.hashes import NO_HASHES, Hashes


@dataclass(frozen=True, eq=False)
class Seen:
    """The hashes of the images that a model has `learned` from, and of those `held_back`.

    The second kind chose among its masks, so neither kind may ever test it. `kept_for_test` is
    for a model whose class folders were split by name: its test images stay test images.
    """

    learned: Hashes = field(default_factory=NO_HASHES.copy)
    held_back: Hashes = field(default_factory=NO_HASHES.copy)
    kept_for_test: Hashes = field(default_factory=NO_HASHES.copy)

    @property
    def used(self) -> Hashes:
        """Those of both kinds."""
        return np.concatenate([self.learned, self.held_back])

    def adding(self, learned: Hashes, held_back: Hashes = NO_HASHES) -> Self:
        """After some more training."""
        learned = np.union1d(self.learned, learned)
        held_back = np.setdiff1d(np.concatenate([self.held_back, held_back]), learned)
        return type(self)(learned, held_back, self.kept_for_test)

    def write_to(self, group: h5py.Group) -> None:
        """Store it in the open HDF5 group of a model, an ensemble or a pool."""
        for name, hashes in vars(self).items():
            group[f"seen/{name}"] = hashes

    @classmethod
    def read_from(cls, group: h5py.Group) -> Self | None:
        """What `write_to` stored, or None in a file of labctl 0.1."""
        if "seen" not in group:
            return None
        return cls(**{name: hashes[()] for name, hashes in group["seen"].items()})

    def to_texts(self) -> dict[str, str]:
        """For JSON, in Base64."""
        packed = {name: hashes.astype("<u8").tobytes() for name, hashes in vars(self).items()}
        return {name: base64.b64encode(content).decode() for name, content in packed.items()}

    @classmethod
    def from_texts(cls, texts: dict[str, str]) -> Self:
        """What `to_texts` made. Raises ValueError or TypeError for anything else."""
        packed = {name: base64.b64decode(text, validate=True) for name, text in texts.items()}
        return cls(**{name: np.frombuffer(content, "<u8") for name, content in packed.items()})
