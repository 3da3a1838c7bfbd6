"""One network in three libraries: a 100 px input, masks 279.4 mm apart, and three detectors.

Each contender gives `step`, one whole optimiser step on a batch, and `infer`, the detectors' powers
for a batch with fixed masks.
"""

import contextlib
import io
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch.nn import functional

from labctl.core.geometry import Geometry
from labctl.models.calibration import Calibration
from labctl.models.model import Model, lay_out_detectors
from labctl.models.prediction import Predictor
from labctl.optics.bench_optics import BenchOptics, CameraStage, Placement, power
from labctl.optics.response import Response
from labctl.training.losses import margin_and_light, squared_error
from labctl.training.masks import GumbelLogits
from labctl.training.network import OpticalNetwork
from labctl.training.stepper import Stepper

RESPONSE = Response(np.linspace(0.6, 1, 256), np.linspace(0, 5.3, 256))


@dataclass(frozen=True)
class Task:
    window_px: int = 260
    layers: int = 3

    def model(self, propagator="aperture"):
        gaps_m = Geometry().gaps_m[:1] * (1 + self.layers)
        geometry = Geometry(window_px=self.window_px, gaps_m=gaps_m)
        calibration = Calibration.from_response(RESPONSE, geometry)
        levels = np.random.default_rng(0).integers(256, size=(self.layers, *[self.window_px] * 2))
        detectors = lay_out_detectors(3, calibration)
        return Model(levels.astype(np.uint8), ("1", "2", "7"), detectors, calibration, propagator)


def lit_inputs(model, images):
    beam = BenchOptics(model.geometry, Placement.of(model.calibration.alignment)).illumination
    return torch.from_numpy(model.input_transmissions(images)) * beam


class Labctl:
    def __init__(self, task, setting):
        """`setting` is "fast" or "gumbel" for labctl's own step, or "module" for a user's loop."""
        self.model, rng = task.model(), np.random.default_rng(0)
        self._network = network = OpticalNetwork.from_model(self.model, seed=rng)
        self._loss = squared_error if setting == "gumbel" else margin_and_light
        self._predictor, self._optimiser = Predictor(self.model), None
        if setting == "module":
            self._optimiser = torch.optim.Adam(network.parameters(), 0.1)
        else:
            masks = GumbelLogits(network.layers, rng) if setting == "gumbel" else None
            self._stepper = Stepper(network, masks)

    def step(self, images, classes):
        inputs = torch.from_numpy(images)
        if self._optimiser is None:
            self._stepper.step(inputs, lambda cells: self._loss(power(cells).sum(-1), classes), 0.1)
            return
        self._optimiser.zero_grad()
        self._loss(self._network(inputs.float()), classes).backward()
        self._optimiser.step()

    def infer(self, images):
        return self._predictor.powers(images)


class _Peer:
    """`plane` gives the field on the smallest rectangle that holds the detectors."""

    def __init__(self, task):
        self.model = task.model()
        detectors = self.model.detectors
        self.shape = (detectors[0].height, -2 * detectors[0].left)
        self._columns = [slice(d.left - detectors[0].left, None) for d in detectors]
        self._beam = lit_inputs(self.model, np.ones((100, 100), bool)) / -1
        self._optimiser = None

    def powers(self, images):
        inputs = torch.from_numpy(self.model.input_transmissions(images)) * self._beam
        light = power(self.plane(inputs))
        return torch.stack([light[..., at][..., :10].sum((-2, -1)) for at in self._columns], 1)

    def step(self, images, classes):
        self._optimiser = self._optimiser or torch.optim.Adam(self.parameters, 0.1, fused=True)
        self._optimiser.zero_grad()
        margin_and_light(self.powers(images), classes).backward()
        self._optimiser.step()

    def infer(self, images):
        with torch.no_grad():
            return self.powers(images)


class TorchOptics(_Peer):
    def __init__(self, task, setting):
        """`setting` is its propagation method."""
        import torchoptics

        super().__init__(task)
        torchoptics.set_default_dtype(torch.float32)
        self._field, self._options = torchoptics.Field, {"propagation_method": setting}
        if setting.startswith("ASM"):
            self._options["asm_pad"] = 58  # Light goes 57 px sideways at most; the default is 520.
        shape = (task.window_px, task.window_px)
        self.parameters = [torch.zeros(shape, requires_grad=True) for _ in range(task.layers)]
        self.masks = None

    def plane(self, inputs):
        geometry, masks = self.model.geometry, self.masks
        if masks is None:
            masks = [torch.exp(1j * phases) for phases in self.parameters]
        if "asm_pad" in self._options:
            inputs = functional.pad(inputs, [(geometry.window_px - 100) // 2] * 4)
        field = self._field(inputs, geometry.wavelength_m, spacing=geometry.pitch_m)
        for number, mask in enumerate([*masks, None], start=1):
            shape, z_m = self.shape if mask is None else mask.shape, number * geometry.gaps_m[0]
            field = field.propagate(shape, z_m, geometry.pitch_m, **self._options)
            field = field if mask is None else field.modulate(mask)
        return field.data


class LightRidge(_Peer):
    def __init__(self, task, setting):
        """`setting` is its approximation. Its layers always train by Gumbel-Softmax."""
        from lightridge.layers import DiffractLayer

        super().__init__(task)
        curves = [torch.tensor(curve).float() for curve in (RESPONSE.phase_rad, RESPONSE.amplitude)]
        # It insists on padding. Fresnel3 pads for itself, and stretches the pitch by N / (N − 1).
        pad = 1 if setting == "Fresnel3" else 58
        size, geometry = task.window_px, self.model.geometry
        pitch_m = geometry.pitch_m * (1 - (setting == "Fresnel3") / (size + 2 * pad))
        options = {"size": size, "pad": pad, "pixel_size": pitch_m, "approx": setting}
        options |= {"distance": geometry.gaps_m[0], "amplitude_factor": 1}
        with contextlib.redirect_stdout(io.StringIO()):
            self.layers = [
                DiffractLayer(*curves, phase_mod=number < task.layers, **options)
                for number in range(task.layers + 1)
            ]
        for layer in self.layers:
            layer.h.data = layer.h.data.to(torch.complex64)
        self.parameters = [layer.voltage for layer in self.layers[:-1]]

    def plane(self, inputs):
        size = self.model.geometry.window_px
        field = functional.pad(inputs, [(size - 100) // 2] * 4)
        for layer in self.layers:
            field = layer(field, random_mode=1, evaluate=not torch.is_grad_enabled())
        rows, columns = (slice((size - n) // 2, (size + n) // 2) for n in self.shape)
        return field[:, rows, columns]


CONTENDERS = {"labctl": Labctl, "TorchOptics": TorchOptics, "LightRidge": LightRidge}


def field_agreement(name, setting, images):
    """The correlation between a peer's field on the detectors' strip and labctl's."""
    task = Task()
    peer = CONTENDERS[name](task, setting)
    # Smooth masks, since the three differ in how they sample a pixel.
    y, x = np.mgrid[:260, :260]
    levels = [127.5 + 127 * np.sin(y / (11 + 4 * n) + np.cos(x / (17 - 3 * n))) for n in range(3)]
    model = replace(task.model(), levels=np.array(levels).astype(np.uint8))
    masks = torch.from_numpy(model.transmissions()).to(torch.complex64)
    if name == "TorchOptics":
        peer.masks = masks
    else:
        for layer, mask in zip(peer.layers, model.levels, strict=False):
            layer.voltage.data = functional.one_hot(torch.from_numpy(mask).long(), 256).float()
    # Direct integration samples its kernel too coarsely here, so it is the field of pinholes.
    geometry = model.geometry.replace(fill_factor=1e-4) if "DIM" in setting else model.geometry
    network = BenchOptics(geometry, Placement.of(model.calibration.alignment))
    rows, columns = (range(-n // 2, n // 2) for n in peer.shape)
    leaving = network.behind_layers(torch.from_numpy(model.input_transmissions(images)), masks)
    ours = CameraStage(network, rows, columns).fields(leaving).flatten()
    with torch.no_grad():
        theirs = peer.plane(lit_inputs(model, images)).flatten().to(ours.dtype)
    return float(torch.vdot(ours, theirs).abs() / ours.norm() / theirs.norm())
