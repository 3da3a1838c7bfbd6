"""A trained network: its grey levels, and all that is needed to show and to predict them."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from labctl.core import integrity, places, stamped
from labctl.core.errors import InputError
from labctl.core.geometry import Geometry
from labctl.core.options.fields import InputMode, Propagator
from labctl.data.seen import Seen
from labctl.models.calibration import Calibration
from labctl.models.classifier_base import ClassifierBase, PowersT, sensor_view, shares
from labctl.models.linear_readout import LinearReadout
from labctl.optics.alignment import Region

_KIND, _VERSION = "model", 3
# How steeply a logit rises with a detector's share among three, and with a pair's balance.
# With a low figure, training keeps asking for a wider margin.
_SHARE_GAIN, _PAIR_GAIN = 12.0, 20.0


@dataclass(frozen=True, eq=False)
class WindowedModel:
    """One set of masks, with the part of the input that it sees.

    `window` is (input_px, input_px). Where it is False, SLM0 stays dark for these masks.
    """

    model: "Model"
    window: NDArray[np.bool_]


@dataclass(frozen=True, eq=False, repr=False)
class Model(ClassifierBase):
    """A trained network: its layers' grey levels, its detectors, and its calibration.

    `train` makes one, `Predictor` says what the camera will see, and `evaluate` tests it.
    """

    # (layer, y, x), upright as the light meets them. A window that is smaller than the largest
    # lies in the middle, with zeros round it.
    levels: NDArray[np.uint8]
    labels: tuple[str, ...]
    # One for each label. A differential model then has one more for each, which counts against it.
    # With a `readout`, they belong to no label.
    detectors: tuple[Region, ...]
    calibration: Calibration
    propagator: Propagator = "aperture"
    # How it was trained, and how well it did then.
    history: dict[str, Any] = field(default_factory=dict)
    # The file from which it was loaded.
    path: Path | None = None
    input_mode: InputMode = "binary"
    # None if the light alone gives the answer.
    readout: LinearReadout | None = None
    # What its user calls it. The lists of runs show it in the place of its file's name.
    name: str = field(default="", kw_only=True)
    # The images that it was trained with.
    seen: Seen | None = field(default=None, kw_only=True)
    # Whether its phase input is an ideal one, as in the first two formats, and not SLM0's curve.
    ideal_input: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        shape = levels_shape(self.geometry)
        if self.levels.shape != shape or self.levels.dtype != np.uint8:
            raise InputError(f"A model's grey levels must be a uint8 array of shape {shape}.")
        if any(plane.window_px < shape[1] for plane in self.geometry.layers):
            object.__setattr__(self, "levels", stacked(self.masks))
        if self.readout is not None:
            if self.readout.weights.shape != (len(self.labels), len(self.detectors)):
                raise InputError(
                    f"The read-out needs {len(self.labels)} rows of {len(self.detectors)} weights: "
                    "a row for each label, and a weight for each detector."
                )
        elif len(self.detectors) not in (len(self.labels), 2 * len(self.labels)):
            raise InputError("A model needs one detector for each label, or two.")

    @property
    def masks(self) -> list[NDArray[np.uint8]]:
        """Each layer's grey levels, cut to its own window."""
        margins = [(self.levels.shape[1] - plane.window_px) // 2 for plane in self.geometry.layers]
        pairs = zip(self.levels, margins, strict=True)
        return [layer[edge : len(layer) - edge, edge : len(layer) - edge] for layer, edge in pairs]

    @property
    def members(self) -> tuple[WindowedModel, ...]:
        """The sets of masks that each image is shown to. A model is its own only member."""
        return (WindowedModel(self, np.ones((self.geometry.input_px,) * 2, bool)),)

    @property
    def has_readout(self) -> bool:
        return self.readout is not None

    @property
    def labels_own_detectors(self) -> bool:
        return self.readout is None

    def logits(self, powers: Tensor) -> Tensor:
        if self.readout is not None:
            return self.readout.logits(powers)
        return _PAIR_GAIN * self.per_label(powers) if self.differential else share_logits(powers)

    def per_label(self, powers: PowersT) -> PowersT:
        """From the detectors' powers (..., detector) to figures whose largest is the answer.

        These are the powers themselves or, for a differential pair, the first one's share. With
        a read-out, they are as `LinearReadout.per_label` makes them.
        """
        if self.readout is not None:
            return self.readout.per_label(powers)
        if not self.differential:
            return powers
        count, powers = len(self.labels), powers.clip(min=1e-30)
        return powers[..., :count] / (powers[..., :count] + powers[..., count:])

    def summary(self) -> dict[str, Any]:
        known = super().summary() | {"name": self.name, "masks": integrity.digest(self.levels)}
        if self.readout is not None:
            weights = integrity.digest(self.readout.weights)
            known["readout"] = {"multiply_adds": self.readout.multiply_adds, "weights": weights}
        return known

    def blank_levels(self) -> NDArray[np.uint8]:
        """Untrained masks, in the shape of `levels`: each layer evenly at its brightest."""
        greys = [response.brightest for response in self.calibration.responses[1:]]
        return np.full(self.levels.shape, np.array(greys, np.uint8)[:, None, None])

    def with_untrained_optics(self) -> Self | None:
        """The same read-out as it was trained behind blank masks, or None if there is none."""
        if self.readout is None or self.readout.untrained_weights is None:
            return None
        readout = LinearReadout(self.readout.untrained_weights)
        return replace(self, levels=self.blank_levels(), readout=readout, path=None)

    def transmissions(self) -> NDArray[np.complex128]:
        """The masks' complex amplitude transmissions, in the shape of `levels`.

        With a twin, they include its crosstalk and phase depth, but not its screens.
        """
        pairs = zip(self.levels, self.calibration.responses[1:], strict=True)
        if (twin := self.calibration.twin) is None:
            return np.array([response.transmission[mask] for mask, response in pairs])
        return np.array([twin.transmissions(i, *pair) for i, pair in enumerate(pairs)], complex)

    def frames(self) -> dict[int, NDArray[np.uint8]]:
        """Each layer's whole frame of neurons, by its plane's number, for `Bench.show`.

        The model has no light outside a window, so the frame is darkest there.
        """
        responses, poses = self.calibration.responses, self.calibration.alignment.panels
        return {
            plane.index: poses[plane.index].place(mask, responses[plane.index].darkest, plane.shape)
            for plane, mask in zip(self.geometry.layers, self.masks, strict=True)
        }

    def save(self, path: Path | str) -> None:
        """Write one HDF5 file, which holds the calibration too."""
        with stamped.writing(path, _KIND, _VERSION) as file:
            self.write_to(file)
            places.remember_folder(file, path, self.history.get("data", {}))

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Read a model's file. Raises InputError if it is another kind of file, or damaged."""
        with stamped.reading(path, _KIND, _VERSION) as file:
            model = cls.read_from(file, Path(path).absolute())
            places.follow_data(file, path, model.history.get("data", {}))
        return model

    def write_to(self, group: h5py.Group) -> None:
        """Store the model in an open HDF5 group."""
        group.create_dataset("levels", data=self.levels, compression="gzip", fletcher32=True)
        group["detectors"] = np.array(self.detectors)
        group["labels"] = list(self.labels)
        group.attrs.update(propagator=self.propagator, history=json.dumps(self.history))
        group.attrs.update(input_mode=self.input_mode, name=self.name, ideal_input=self.ideal_input)
        if self.readout is not None:
            for name, weights in vars(self.readout).items():
                if weights is not None:
                    group[f"readout/{name}"] = weights
        if self.seen is not None:
            self.seen.write_to(group)
        self.calibration.write_to(group.create_group("calibration"))

    @classmethod
    def read_from(cls, group: h5py.Group, path: Path | None = None) -> Self:
        """The model that `write_to` stored in `group`. `path` is the file that holds it."""
        readout = {name: weights[()] for name, weights in group.get("readout", {}).items()}
        return cls(
            levels=group["levels"][()],
            labels=tuple(group["labels"].asstr()),
            detectors=tuple(Region(*row) for row in group["detectors"][()].tolist()),
            calibration=Calibration.read_from(group["calibration"]),
            propagator=group.attrs["propagator"],
            history=json.loads(group.attrs["history"]),
            path=path,
            input_mode=group.attrs["input_mode"],
            readout=LinearReadout(**readout) if readout else None,
            name=group.attrs.get("name", ""),
            seen=Seen.read_from(group),
            ideal_input=bool(group.attrs.get("ideal_input", group.attrs["input_mode"] == "phase")),
        )


def levels_shape(geometry: Geometry) -> tuple[int, int, int]:
    """The shape of `Model.levels`."""
    return len(geometry.layers), geometry.largest_window_px, geometry.largest_window_px


def stacked(masks: Sequence[NDArray[np.uint8]]) -> NDArray[np.uint8]:
    """`Model.levels`, from each layer's own square of grey levels."""
    side = max(len(mask) for mask in masks)
    return np.array([np.pad(mask, (side - len(mask)) // 2) for mask in masks])


def share_logits(powers: Tensor) -> Tensor:
    """The logits (..., label) of a model with one detector for each label."""
    # Among more detectors, shares are smaller and lie closer together.
    return _SHARE_GAIN * (powers.shape[-1] / 3) ** 1.5 * shares(powers)


def lay_out_detectors(
    count: int, calibration: Calibration, side_px: int | None = None
) -> tuple[Region, ...]:
    """In reading order, round the sensor's centre, where light needs the least steering."""
    geometry, view = calibration.geometry, sensor_view(calibration)
    size = side_px or geometry.detector_px
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    step = min(round(2.4 * size), view.width // (columns + 1), view.height // (rows + 1))
    if step <= size:
        raise InputError(
            f"{count} detectors of {size} px do not fit on the sensor. "
            "Choose fewer labels or detectors, or a smaller detector_px."
        )
    centre_y, centre_x = calibration.alignment.sensor_centre_px(geometry)
    return tuple(
        Region(
            centre_y + round((row - (rows - 1) / 2) * step - size / 2),
            centre_x + round((column - (len(line) - 1) / 2) * step - size / 2),
            size,
            size,
        )
        for row, line in enumerate(np.array_split(np.arange(count), rows))
        for column in range(len(line))
    )
