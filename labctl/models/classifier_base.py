"""What a model and an ensemble for the bench have in common."""

from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from labctl.core.geometry import Geometry
from labctl.core.notebooks import DrawsItself
from labctl.core.options.fields import InputMode, Propagator
from labctl.core.text import in_short
from labctl.data import LabelledImages
from labctl.data.images import one_image
from labctl.devices import CameraSpec
from labctl.models.calibration import Calibration
from labctl.models.input_modes import IDEAL_PHASE, Inputs, InputTable, brightness, input_table
from labctl.models.own_data import KnowsItsImages
from labctl.optics.alignment import Region

# A NumPy array or a tensor.
PowersT = TypeVar("PowersT", bound=Any)


class ClassifierBase(DrawsItself, KnowsItsImages):
    """What can be predicted, deployed and attacked: a `Model`, or an ensemble for the bench.

    Each image is shown to each member in turn, and the camera reads `detectors` each time.
    "Detector powers" are all those readings, one member after another, along the last axis.
    `logits` and `per_label` turn them into an answer, and nothing else does.
    """

    labels: tuple[str, ...]
    detectors: tuple[Region, ...]
    calibration: Calibration
    propagator: Propagator
    input_mode: InputMode
    history: dict[str, Any]
    path: Path | None
    ideal_input: bool = False

    @property
    @abstractmethod
    def has_readout(self) -> bool:
        """Whether a linear read-out stands behind the detectors."""

    @abstractmethod
    def logits(self, powers: Tensor) -> Tensor:
        """From detector powers (..., detector) to scores (..., label) for a cross-entropy."""

    @abstractmethod
    def per_label(self, powers: PowersT) -> PowersT:
        """From detector powers (..., detector) to figures (..., label) of zero or more.

        The largest is the answer. It takes a NumPy array or a tensor, and gives the same kind.
        """

    @property
    def labels_own_detectors(self) -> bool:
        """Whether each label's figure depends only on its own detector, or its own pair."""
        return False

    @property
    def differential(self) -> bool:
        """Whether each label has a second detector, whose light counts against it."""
        return not self.has_readout and len(self.detectors) > len(self.labels)

    @property
    def detector_names(self) -> tuple[str, ...]:
        """A caption for each of `detectors`: its label, with a sign if it is one of a pair.

        A read-out's detectors belong to no label, and are D1, D2 and so on.
        """
        if self.has_readout:
            return tuple(f"D{number}" for number in range(1, len(self.detectors) + 1))
        signs = (" +", " −") if self.differential else ("",)
        return tuple(label + sign for sign in signs for label in self.labels)

    @property
    def geometry(self) -> Geometry:
        """The geometry that it was trained for, which is its calibration's."""
        return self.calibration.geometry

    @property
    def input_px(self) -> int:
        return self.geometry.input_px

    @property
    def view(self) -> Region:
        """The part of the camera's plane that the sensor covers, in cells from the axis."""
        return sensor_view(self.calibration)

    def inputs(self, images: LabelledImages) -> Inputs:
        """The images as (image, input_px, input_px): bool for binary inputs, or else uint8."""
        size_px = self.geometry.input_px
        return images.binary(size_px) if self.input_mode == "binary" else images.grey(size_px)

    def input_for(self, image: Any) -> Inputs:
        """One input (input_px, input_px), from an image file, an array or a tensor of any size."""
        return self.inputs(one_image(image, self.geometry.input_px))[0]

    def predict(self, image: Any) -> str:
        """The label that the model gives one image: a file, an array or a tensor of any size."""
        from labctl.models.prediction import Predictor  # That module imports this one.

        powers = Predictor(cast(Any, self)).powers(self.input_for(image)[None])
        return self.labels[int(powers.argmax())]

    def __repr__(self) -> str:
        geometry, accuracy = self.geometry, self.history.get("validation_accuracy")
        facts = [
            f"labels {in_short(self.labels)}",
            f"{self.input_mode} input of {geometry.input_px} px",
            f"{len(geometry.layers)} layers of {geometry.largest_window_px} px",
            f"{len(self.detectors)} detectors" + (" and a read-out" if self.has_readout else ""),
            *([] if accuracy is None else [f"{accuracy:.1%} in validation"]),
        ]
        name = getattr(self, "name", "") or (self.path and self.path.name)
        return f"<{type(self).__name__}{f' {name!r}' if name else ''}: {'; '.join(facts)}>"

    @cached_property
    def input_table(self) -> InputTable:
        """SLM0's grey level and complex transmission for each of an input's 256 brightnesses."""
        return IDEAL_PHASE if self.ideal_input else input_table(self.calibration, self.input_mode)

    def input_levels(self, images: Inputs) -> NDArray[np.uint8]:
        """The grey levels that SLM0 shows for these inputs, in the same shape."""
        return self.input_table.levels[brightness(images)]

    def input_transmissions(self, images: Inputs) -> NDArray[np.complex64]:
        """SLM0's complex amplitude transmissions for these inputs, in the same shape."""
        return self.input_table.transmissions[brightness(images)]

    def input_frame(self, image: Inputs) -> NDArray[np.uint8]:
        """The input plane's whole frame of grey levels, with one input on the axis."""
        encoding, pose = self.calibration.encoding, self.calibration.alignment.panels[0]
        shape = self.geometry.beam_path[0].shape
        return pose.place(self.input_levels(image), encoding.dark_grey, shape)

    def summary(self) -> dict[str, Any]:
        """What a run's record keeps of it: everything but the arrays."""
        return {
            "path": self.path,
            "labels": self.labels,
            "detectors": self.detectors,
            "view": self.view,
            "propagator": self.propagator,
            "input_mode": self.input_mode,
            "calibration": self.calibration.summary(),
            "history": self.history,
        }


def shares(powers: Tensor) -> Tensor:
    """Each power as a share of the sum along the last axis."""
    return powers / powers.sum(-1, keepdim=True).clamp(min=1e-30)


def sensor_view(calibration: Calibration) -> Region:
    """The part of the camera's plane that the sensor covers."""
    spec, geometry = calibration.sensor or CameraSpec(), calibration.geometry
    half_y, half_x = (
        np.rint(np.array(spec.shape) * spec.pixel_m / geometry.cell_m / 2).astype(int).tolist()
    )
    centre_y, centre_x = calibration.alignment.sensor_centre_px(geometry)
    return Region(centre_y - half_y, centre_x - half_x, 2 * half_y, 2 * half_x)
