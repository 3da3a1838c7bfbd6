"""Any list of planes against the Fresnel integral, summed directly over every pixel's opening."""

import dataclasses

import numpy as np
import pytest
import torch

from labctl.bench.templates import TEMPLATES
from labctl.core.geometry import Geometry
from labctl.core.planes import PlaneOptions
from labctl.models.calibration import Calibration
from labctl.models.model import Model, levels_shape
from labctl.models.prediction import Predictor
from labctl.optics.alignment import Alignment, PanelPose, Region, rotation
from labctl.optics.bench_optics import BenchOptics, Detectors, Placement, power
from tests.support import sigmoid_response

MIXED = Geometry(
    gaps_m=(0.2, 0.12, 0.15, 0.1, 0.2),
    planes=(
        PlaneOptions(kind="dmd", pitch_m=13.68e-6, fill_factor=0.9, neuron_px=2),
        PlaneOptions(window_px=10),
        PlaneOptions(kind="phase", pitch_m=12.5e-6, neuron_px=3, incidence_deg=30, window_px=12),
        PlaneOptions(kind="phase", pitch_m=12.5e-6, neuron_px=3, incidence_deg=30, window_px=8),
        PlaneOptions(pitch_m=18e-6, neuron_px=2, window_px=10),
    ),
)
# The miniature's gaps are short already, so they are kept as they are by `random_model`.
SMALL = TEMPLATES["small"].replace(gaps_m=[8 * gap_m for gap_m in TEMPLATES["small"].gaps_m])
LAYOUTS = TEMPLATES | {"mixed": MIXED, "small": SMALL}
DETECTORS = (Region(-4, -3, 3, 3), Region(1, 2, 3, 3))


def random_model(layout):
    """Few neurons, and gaps shortened with them, so that the light is still steep."""
    gaps_m = [gap_m / 8 for gap_m in layout.gaps_m]
    geometry = layout.replace(input_px=8, window_px=8, gaps_m=gaps_m, beam_diameter_m=4e-4)
    calibration, rng = (
        Calibration.from_response(sigmoid_response(), geometry),
        np.random.default_rng(0),
    )
    poses = [pose.replace(axis_px=rng.uniform(-3, 3, 2)) for pose in calibration.alignment.panels]
    alignment = calibration.alignment.replace(panels=poses)
    levels = rng.integers(256, size=levels_shape(geometry), dtype=np.uint8)
    return Model(
        levels, ("a", "b"), DETECTORS, dataclasses.replace(calibration, alignment=alignment)
    )


def points_m(plane, pose):
    """(neuron, point, 2): Gauss's points in each pixel's opening, from the axis."""
    count = 3 if plane.neuron_px == 1 else 2
    nodes, weights = np.polynomial.legendre.leggauss(count)
    pixels = np.arange(plane.neuron_px)[:, None] + 0.5 + nodes / 2 * plane.fill_factor**0.5
    within, weights = pixels.ravel() / plane.neuron_px - 0.5, np.tile(weights, plane.neuron_px)
    neurons = square(np.arange(plane.window_px) - (plane.window_px - 1) / 2) + pose.remainder_px
    places_m = (neurons[:, None] + square(within)) * plane.pitch_m
    return places_m, np.outer(weights, weights).ravel() / weights.sum() ** 2


def square(axis):
    return np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1).reshape(-1, 2)


def summed_directly(model, inputs):
    """The power in each detector's cells. Nothing is separated, expanded or transformed."""
    geometry, poses = model.geometry, model.calibration.alignment.panels
    stops = [points_m(*pair) for pair in zip(geometry.beam_path, poses, strict=True)]
    cells = np.concatenate([square(np.arange(3) + 0.5) + box[:2] for box in DETECTORS])
    stops.append((cells[:, None] * geometry.cell_m, np.ones(1)))
    waist_m, radii_m2 = geometry.beam_diameter_m / 2, (stops[0][0].mean(1) ** 2).sum(-1)
    field = np.sqrt(2 / np.pi) / waist_m * np.exp(-radii_m2 / waist_m**2)
    tables = [response.transmission for response in model.calibration.responses[1:]]
    masks = [inputs, *(table[mask] for table, mask in zip(tables, model.masks, strict=True))]
    for plane, mask in zip(geometry.beam_path, masks, strict=True):
        (sources_m, weights), (targets_m, means) = stops[plane.index : plane.index + 2]
        zone_m2, open_m2 = (
            geometry.wavelength_m * plane.gap_m,
            np.prod(plane.pitch_m) * plane.fill_factor,
        )
        light = np.outer(field * mask.ravel(), weights).ravel() * open_m2 / zone_m2
        sources, targets = (
            torch.tensor(at.reshape(-1, 2) * (np.pi / zone_m2) ** 0.5).float()
            for at in (sources_m, targets_m)
        )
        paths_rad = (torch.cdist(some, sources).square() for some in targets.split(64))
        light = torch.tensor(light).cfloat()
        arriving = torch.cat([torch.complex(p.cos(), p.sin()) @ light for p in paths_rad]).numpy()
        field = arriving.reshape(len(targets_m), -1) @ means
    return np.abs(field) ** 2 * np.prod(geometry.cell_m)


def error(found, wanted):
    return np.linalg.norm(np.ravel(found) - np.ravel(wanted)) / np.linalg.norm(wanted)


def cell_powers(model, inputs):
    """By the plain network, and by the fast paths."""
    network = BenchOptics(model.geometry, Placement.of(model.calibration.alignment))
    inputs, masks = (torch.tensor(one).cfloat() for one in (inputs, model.transmissions()))
    plain = Detectors(network, DETECTORS)(network.behind_layers(inputs, masks))
    return power(plain).numpy(), power(Predictor(model).fields_of(inputs[None])).numpy()


INPUTS = np.random.default_rng(1).random((8, 8))


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_propagates_random_masks_as_direct_quadrature_does(name):
    model = random_model(LAYOUTS[name])
    wanted = summed_directly(model, INPUTS)
    assert max(error(found, wanted) for found in cell_powers(model, INPUTS)) < 0.01


SLANTED = PlaneOptions(kind="phase", pitch_m=8e-6, fill_factor=0.93, neuron_px=4, incidence_deg=35)


@pytest.mark.parametrize("first", [MIXED.planes[0], SLANTED.replace(kind="dmd")])
def test_a_hop_between_rolled_planes_equals_the_direct_sum(first):
    geometry = Geometry(gaps_m=(0.1, 0.1), input_px=40, window_px=48, planes=(first, SLANTED))
    source, target = geometry.beam_path
    poses = [PanelPose(axis_px=(0.3, -0.2)), PanelPose(axis_px=(1.4, 0.1), roll_rad=0.014)]
    network, level = (
        BenchOptics(geometry, Placement.of(Alignment.nominal(geometry).replace(panels=panels)))
        for panels in (poses, [poses[0], poses[1].replace(roll_rad=0)])
    )
    rng, zone_m2 = np.random.default_rng(0), geometry.wavelength_m * source.gap_m
    inputs, weights = (torch.tensor(np.exp(7j * rng.random((n, n)))).cfloat() for n in (40, 48))

    from_m, to_m = (
        points_m(*pair)[0].mean(1) for pair in zip((source, target), poses, strict=True)
    )
    apart_m = (to_m[::7] @ rotation(poses[1].roll_rad).T)[:, None] - from_m
    kernel = np.exp(1j * np.pi * (apart_m**2).sum(-1) / zone_m2) / (1j * zone_m2)
    # So far apart, a neuron's opening acts through its Fourier transform.
    for plane in (source, target):
        cycles = apart_m / zone_m2 * plane.pitch_m
        pixel = np.sinc(plane.fill_factor**0.5 * cycles / plane.neuron_px)
        form = pixel * np.sinc(cycles) / np.sinc(cycles / plane.neuron_px)
        kernel *= form.prod(-1) * np.prod(plane.pitch_m) ** 0.5
    wanted = source.fill_factor * kernel @ (inputs * network.illumination).numpy().ravel()

    fast, lit = network.fast().hops[0], inputs * network.illumination
    for found in (network.hops[0](lit), fast(lit)):
        assert error(found.numpy().ravel()[::7], wanted) < 0.02
    assert error(level.hops[0](lit).numpy().ravel()[::7], wanted) > 0.2
    there, back = (fast(lit) * weights).sum(), (fast.back(weights) * lit).sum()
    assert complex(there) == pytest.approx(complex(back), rel=1e-3)
