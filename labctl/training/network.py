"""The bench as a PyTorch module. labctl's own training is built on it too."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from labctl.bench import Bench
from labctl.core.errors import InputError
from labctl.core.options.fields import InputMode, Propagator
from labctl.core.options.training import TrainingSettings
from labctl.data import LabelledImages
from labctl.data.images import label_names
from labctl.measurement.batches import BatchReader
from labctl.models.calibration import Calibration
from labctl.models.classifier_base import shares
from labctl.models.feasibility import check_runnable, input_warnings, phase_range_warnings
from labctl.models.input_modes import brightness
from labctl.models.linear_readout import LinearReadout, figures_of
from labctl.models.model import Model
from labctl.optics.bench_optics import power
from labctl.runs import RunContext, Runner, emits
from labctl.runs.context import warn_aloud
from labctl.training.grey_levels import usable_responses
from labctl.training.layers import PhaseLayer
from labctl.training.lineage import Lineage
from labctl.training.optical_path import OpticalPaths
from labctl.training.start import check_trainable, first_phases, phases_showing, untrained_model

# Rounding, or a check of the gradient, may carry a brightness this far beyond black or white.
_SLACK = 0.01


@emits(BatchReader)
class OpticalNetwork(nn.Module):
    """A bench as a `torch.nn.Module`, with untrained masks. Its options are those of `train`.

    Calling it gives each label's figure for a batch of inputs. It is differentiable in the inputs,
    and in each of its `layers`' `phase_rad`. The masks always hold grey levels that the panels can
    show. In `train()` mode the panels shake by `jitter_px`, each of the camera's cells is sampled
    at a random point, and the steepest light is left out, which is under 1 % of it. In `eval()`
    mode it gives just what `Predictor` gives. Without a `seed`, it follows `torch.manual_seed`.
    """

    # What reads the bench, inside `on_bench`.
    _light: BatchReader | None

    def __init__(
        self,
        calibration: Calibration | Path | str,
        labels: Sequence[str | int],
        *,
        input_mode: InputMode = "binary",
        differential: bool = False,
        readout: Literal["none", "linear"] = "none",
        readout_detectors: int | None = None,
        grey_levels: int | None = None,
        propagator: Propagator = "aperture",
        jitter_px: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(calibration, Calibration):
            calibration = Calibration.load(calibration)
        options = {
            "input_mode": input_mode,
            "differential": differential,
            "readout": readout,
            "readout_detectors": readout_detectors,
            "grey_levels": grey_levels,
            "propagator": propagator,
            "jitter_px": jitter_px,
            "seed": _seed_or_torchs(seed),
        }
        settings = TrainingSettings.parse(options, "OpticalNetwork")
        check_trainable(calibration, settings)
        model = untrained_model(label_names(labels), calibration, settings, None)
        check_runnable(model)
        for warning in phase_range_warnings(calibration) + input_warnings(model):
            warnings.warn(warning, stacklevel=2)
        model, rng = replace(model, history={"settings": options}), _rng(settings.seed)
        self._set_up(model, first_phases(model, None, rng), rng, jitter_px, grey_levels)

    @classmethod
    def from_model(
        cls,
        model: Model | Path | str,
        *,
        jitter_px: float | None = None,
        seed: int | np.random.Generator | None = None,
    ) -> Self:
        """A network that starts with a model's masks, detectors and read-out."""
        if isinstance(model, Path | str):
            model = Model.load(model)
        if not isinstance(model, Model):
            raise InputError(f"A network is made from one Model, not a {type(model).__name__}.")
        rng = _rng(seed)
        phases_rad = phases_showing(usable_responses(model), model.levels, rng)
        network = network_with(model, phases_rad, rng, jitter_px, kind=cls)
        for layer, levels in zip(network.layers, model.levels, strict=True):
            layer.start_from(levels)
        return network

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the classes, in the order of the network's outputs."""
        return self._model.labels

    def inputs(self, images: LabelledImages) -> Tensor:
        """The images as brightnesses (image, y, x) from 0 to 1, on the network's device.

        Unless they are test images, its model counts them as learned, and no test uses them.
        """
        if not isinstance(images, LabelledImages):
            raise InputError(
                "inputs takes the training or the test images of a data set. "
                "`labctl.load_dataset` makes one from files, arrays or tensors."
            )
        if images.labels != self.labels and set(images.labels) == set(self.labels):
            raise InputError(
                f"The network's labels are {', '.join(self.labels)}, but the images' are in the "
                f"order {', '.join(images.labels)}."
            )
        self._lineage.note(images)
        levels = torch.from_numpy(brightness(self._model.inputs(images)))
        return levels.to(self._like).div_(255)

    def forward(self, inputs: Tensor, added_rad: Tensor | None = None) -> Tensor:
        """(image, label): figures of zero or more, as `Model.per_label` makes them.

        `added_rad` (image, layer, y, x) gives each image masks of its own: it is added to the
        layers' phases before they are snapped to grey levels.
        """
        powers = self.detector_powers(inputs, added_rad)
        if self.readout_weights is None:
            return self._model.per_label(powers)
        return figures_of(self._readout_logits(powers))

    def logits(self, inputs: Tensor, added_rad: Tensor | None = None) -> Tensor:
        """(image, label): scores for a cross-entropy, scaled as they are in `train`."""
        powers = self.detector_powers(inputs, added_rad)
        if self.readout_weights is None:
            return self._model.logits(powers)
        return self._readout_logits(powers)

    def detector_powers(self, inputs: Tensor, added_rad: Tensor | None = None) -> Tensor:
        """(image, detector): the share of the laser's power that falls on each detector."""
        inputs = self._checked(inputs)
        predicted = self._predicted(inputs, added_rad)
        return self._measured(predicted, inputs, added_rad)

    def picture(self, inputs: Tensor, added_rad: Tensor | None = None) -> Tensor:
        """(image, y, x): the share of the laser's power in each cell of the camera's view."""
        inputs = self._checked(inputs)
        predicted = power(self.fields(inputs, added_rad)[-1])
        return self._measured(predicted, inputs, added_rad)

    def fields(self, inputs: Tensor, added_rad: Tensor | None = None) -> list[Tensor]:
        """The complex field (image, y, x) at each plane, in the beam's order.

        The first leaves the input, the next ones arrive at each layer, and the last is on the
        camera. Squared, they are shares of the laser's power for each neuron or cell. No camera
        sees a phase, so these are the twin's even with a bench.
        """
        inputs, path = self._checked(inputs), self.paths.next(self._like, self.training)
        *fields, leaving = path.planes(inputs, self._masks(added_rad, len(inputs)))
        return [*fields, path.on_camera(leaving)]

    @contextmanager
    def on_bench(self, bench: Bench, run: Runner | RunContext | None = None) -> Iterator[Self]:
        """Put the light in the loop for a `with` block: what the network gives is then measured.

        The gradient goes back through the calibration's twin. The health monitor checks the bench
        after every batch. The block is one run of the `Runner` given, and by default its record
        goes into the folder `runs`. Inside a routine, pass the routine's own context instead, and
        declare `@emits(OpticalNetwork)`.
        """
        if self._light is not None:
            raise InputError("This network is on a bench already.")
        model = self.to_model()
        with ExitStack() as stack:
            results: list[Any] = []
            if not isinstance(run, RunContext):
                recording = (run or Runner("runs", [warn_aloud])).recording(
                    light_in_the_loop, bench, model
                )
                run, results = stack.enter_context(recording)
            self._light = light = BatchReader(bench, model, run)
            stack.callback(setattr, self, "_light", None)
            self._lineage.was_on_a_bench = True
            yield self
            results.append({"batches": light.batches})

    def levels(self, added_rad: Tensor | None = None) -> NDArray[np.uint8]:
        """The masks' grey levels (layer, y, x) or, with `added_rad`, (image, layer, y, x)."""
        pairs = zip(self.layers, self._by_layer(added_rad), strict=True)
        return torch.stack([layer.levels(added) for layer, added in pairs], -3).cpu().numpy()

    def to_model(self) -> Model:
        """The network as it is now, as a model that every command takes."""
        if not all(one.isfinite().all() for one in self.parameters()):
            raise InputError("The network's parameters are not finite, so its training diverged.")
        start, levels, readout = self._model, self.levels(), None
        is_same = np.array_equal(levels, start.levels)
        if self.readout_weights is not None and start.readout is not None:
            is_same &= torch.equal(self.readout_weights.cpu().float(), _learned(start.readout))
            weights = self.readout_weights.detach().cpu().float().numpy()
            readout = LinearReadout(weights * np.float32(len(start.detectors)))
        return start if is_same else self._lineage.descendant(levels=levels, readout=readout)

    def get_extra_state(self) -> Tensor:
        """Its `state_dict` also holds the hashes of the images that it has learned from."""
        return torch.from_numpy(self._lineage.learned.astype(np.int64))

    def set_extra_state(self, state: Tensor) -> None:
        """Take those hashes from a `state_dict`."""
        loaded = state.cpu().numpy().astype(np.uint64)
        self._lineage.learned = np.union1d(self._lineage.learned, loaded)

    def __getstate__(self) -> dict[str, Any]:
        """A copy, such as one that keeps the best step so far, is on no bench."""
        return super().__getstate__() | {"_light": None}

    def extra_repr(self) -> str:
        """What PyTorch prints of it."""
        model = self._model
        return (
            f"labels={list(self.labels)}, input_mode={model.input_mode!r}, "
            f"input_px={model.geometry.input_px}, detectors={len(model.detectors)}"
        )

    def _set_up(
        self,
        model: Model,
        phases_rad: Tensor,
        rng: np.random.Generator,
        jitter_px: float | None,
        grey_levels: int | None,
    ) -> None:
        if jitter_px is None:
            jitter_px = model.calibration.alignment.uncertainty_px
        self._lineage = Lineage(model)
        self._model, self.paths = model, OpticalPaths(model, jitter_px, rng)
        pairs = enumerate(zip(usable_responses(model, grey_levels), phases_rad, strict=True))
        self.layers: Any = nn.ModuleList(PhaseLayer(model, index, *pair) for index, pair in pairs)
        self._light = None
        readout = model.readout
        self.readout_weights = None if readout is None else nn.Parameter(_learned(readout))

    @property
    def _like(self) -> Tensor:
        """A tensor on the network's device, and in its precision."""
        return self.layers[0].phase_rad

    def _predicted(self, inputs: Tensor, added_rad: Tensor | None) -> Tensor:
        path = self.paths.next(self._like, self.training)
        masks = self._masks(added_rad, len(inputs))
        if added_rad is None:
            fields = path.sending(inputs)(masks)
        else:
            fields = path.on_detectors(path.planes(inputs, masks)[-1])
        return power(fields).sum(-1)

    def _measured(self, predicted: Tensor, inputs: Tensor, added_rad: Tensor | None) -> Tensor:
        """The bench's powers or pictures with the gradient of those `predicted`, if it has one."""
        if self._light is None:
            return predicted
        if inputs.is_complex():
            raise InputError(
                "A bench shows brightnesses from 0 to 1, and these inputs are complex."
            )
        images = (inputs.detach().double().clamp(0, 1) * 255).round().byte().cpu().numpy()
        if self._model.input_mode == "binary":
            images = images > 127
        levels = np.broadcast_to(self.levels(added_rad), (len(images), *self._model.levels.shape))
        is_picture = predicted.ndim == 3
        with torch.no_grad():
            powers = self._predicted(inputs, added_rad) if is_picture else predicted.detach()
        found = self._light.read(images, levels, powers.float().cpu().numpy(), is_picture)
        return torch.from_numpy(found).to(predicted) + (predicted - predicted.detach())

    def _masks(self, added_rad: Tensor | None, images: int) -> list[Tensor]:
        if added_rad is not None and added_rad.shape != (
            shape := (images, *self._model.levels.shape)
        ):
            raise InputError(
                f"added_rad must be (image, layer, y, x), which is {shape}, "
                f"not {tuple(added_rad.shape)}."
            )
        pairs = zip(self.layers, self._by_layer(added_rad), strict=True)
        return [layer(added) for layer, added in pairs]

    def _by_layer(self, added_rad: Tensor | None) -> Sequence[Tensor | None]:
        if added_rad is None:
            return [None] * len(self.layers)
        return added_rad.to(self._like).unbind(1)

    def _readout_logits(self, powers: Tensor) -> Tensor:
        assert self.readout_weights is not None
        return (shares(powers) * powers.shape[-1]) @ self.readout_weights.T

    def _checked(self, inputs: Tensor) -> Tensor:
        inputs, side_px = torch.as_tensor(inputs), self._model.geometry.input_px
        if inputs.ndim == 4:  # As a convolution gives them, with one channel.
            inputs = inputs.squeeze(1)
        if inputs.shape[1:] != (side_px, side_px) or not len(inputs):
            raise InputError(
                f"The network takes a batch of shape (image, {side_px}, {side_px}), not "
                f"{tuple(inputs.shape)}. `network.inputs(images)` makes one."
            )
        if inputs.is_complex():
            return inputs
        low, high = (float(end) for end in inputs.detach().aminmax())
        if not -_SLACK <= low <= high <= 1 + _SLACK:
            raise InputError(
                f"The inputs must be brightnesses from 0 to 1, and these run from {low:.3g} to "
                f"{high:.3g}. Scale them, clamp them, or pass them through a sigmoid."
            )
        return inputs


@emits(OpticalNetwork)
def light_in_the_loop() -> None:
    """The name and the tables of the record that `OpticalNetwork.on_bench` writes."""


def network_with(
    model: Model,
    phases_rad: Tensor,
    rng: np.random.Generator,
    jitter_px: float | None = None,
    grey_levels: int | None = None,
    kind: Any = OpticalNetwork,
) -> Any:
    """A network of that `kind` with all of a model but its masks, which start from these phases."""
    network = kind.__new__(kind)
    nn.Module.__init__(network)
    network._set_up(model, phases_rad, rng, jitter_px, grey_levels)
    return network


def _learned(readout: LinearReadout) -> Tensor:
    """They act on the shares times their number, so that no learning rate depends on the grid."""
    return torch.from_numpy(readout.weights) / readout.weights.shape[1]


def _seed_or_torchs(seed: int | None) -> int:
    return int(torch.randint(2**31, (), device="cpu")) if seed is None else seed


def _rng(seed: int | np.random.Generator | None) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(_seed_or_torchs(seed))
