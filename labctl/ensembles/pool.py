"""A pool file: the kind of network, how it is trained, and groups of members drawn by a seed."""

from importlib import resources
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from labctl.core.options.ensembles import Schedule
from labctl.core.options.training import TrainingSettings
from labctl.core.settings import Settings, read_toml
from labctl.models.ensembles.design import Aperture, Design, Encoding
from labctl.models.ensembles.filters import FourierFilter, ObjectFilter
from labctl.optics.passive.layout import Layout

PRESETS = ("desktop", "paper", "bench", "full")
_ON_SLM0 = ("binary", "grey")


class Group(Settings):
    """`count` members of a pool, which take the filters in turn, then encodings, then apertures.

    An aperture is the side of the opening behind a 4-f system, in units of the object's size.
    """

    count: int = Field(ge=1, le=9999)
    filters: tuple[ObjectFilter | FourierFilter, ...] = Field(min_length=1)
    encodings: tuple[Encoding, ...] = Field(min_length=1)
    apertures: tuple[Aperture, ...] = Field(default=(1.0,), min_length=1)

    def design(self, index: int, seed: int) -> Design:
        """The design of the group's member number `index`, counted from 0."""
        turn, family = divmod(index, len(self.filters))
        turn, encoding = divmod(turn, len(self.encodings))
        return Design(
            filter=self.filters[family],
            encoding=self.encodings[encoding],
            aperture=self.apertures[turn % len(self.apertures)],
            seed=seed,
        )


class Pool(Settings):
    """The networks to train for an ensemble, as a pool file describes them.

    By default they are the paper's passive networks, with the sizes in `network` and the schedule
    in `training`. If `bench` is given, they are models for the bench, trained with those settings.
    """

    format_version: Literal[1] = 1
    seed: int = Field(default=0, ge=0)
    network: Layout = Layout()
    training: Schedule = Schedule()
    bench: TrainingSettings | None = None
    members: tuple[Group, ...] = Field(min_length=1, max_length=99)

    @classmethod
    def load(cls, source: Path | str) -> Self:
        """From a file, or from a preset's name."""
        path = preset_path(str(source)) if str(source) in PRESETS else Path(source)
        return cls.parse(read_toml(path, where := f"Pool file {source}"), where)

    def designs(self) -> dict[str, Design]:
        """By name. More members in a group, or more groups, leave the earlier ones as they are."""
        found = {}
        for number, group in enumerate(self.members):
            for index in range(group.count):
                seed = np.random.SeedSequence([self.seed, number, index]).generate_state(1)
                found[f"{number:02}-{index:04}"] = group.design(index, int(seed[0]))
        return found

    @model_validator(mode="after")
    def _members_suit_the_network(self) -> Self:
        encodings = {encoding for group in self.members for encoding in group.encodings}
        if self.bench is None:
            if encodings & set(_ON_SLM0):
                raise ValueError("binary and grey encodings need a [bench] table")
        elif encodings != {self.bench.input_mode} or self.bench.input_mode not in _ON_SLM0:
            raise ValueError("on the bench, every encoding must be its input_mode: binary or grey")
        elif any(design.fourier for design in self.designs().values()):
            raise ValueError("the bench has no 4-f system, so its filters lie on the object")
        elif self.model_fields_set & {"network", "training"}:
            raise ValueError("a pool with [bench] takes neither [network] nor [training]")
        return self


def preset_path(name: str) -> Path:
    return Path(str(resources.files(__package__) / "presets" / f"{name}.toml"))
