"""The propagators, on random masks: on a plain square, wrong ones pass too."""

import dataclasses

import numpy as np
import pytest
import torch

from labctl.core.geometry import Geometry
from labctl.optics import kernels
from labctl.optics.alignment import Alignment, Region
from labctl.optics.bench_optics import BenchOptics, CameraStage, Placement
from labctl.optics.hops import Grid, RolledHop, SeparableHop
from labctl.optics.kernels import Opening

SPREAD = 30.0
OPEN = 0.58**0.5
PIXEL = Opening(OPEN)


def number(value):
    return torch.tensor(value, dtype=torch.float64)


def random_field(size, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(0.3, 1, (size, size)) * np.exp(2j * np.pi * rng.random((size, size)))


def midpoints(width, count):
    return width * ((np.arange(count) + 0.5) / count - 0.5)


def summed_directly(field, points_y, points_x, width, weights=None):
    """The two-dimensional Fresnel integral by the midpoint rule, with no use of separability."""
    fine = (np.arange(len(field))[:, None] + midpoints(width, 24)).ravel()
    source = np.kron(field, np.ones((24, 24))) * (width / 24) ** 2
    if weights is not None:
        source = source * np.outer(weights(fine), weights(fine))
    return np.array(
        [
            np.sum(
                source * np.exp(1j * np.pi * ((fine[:, None] - y) ** 2 + (fine - x) ** 2) / SPREAD)
            )
            for y, x in zip(np.ravel(points_y), np.ravel(points_x), strict=True)
        ]
    ) / (1j * SPREAD)


def relative_error(found, wanted):
    return np.linalg.norm(np.ravel(found) - np.ravel(wanted)) / np.linalg.norm(wanted)


def test_aperture_model_equals_quadrature_over_both_open_areas():
    field, targets, offset = random_field(8), torch.tensor([-9, 0, 5, 21]), 0.3
    kernel = kernels.aperture_kernel(8, targets, number(offset), number(SPREAD), PIXEL, PIXEL)
    across = (targets.numpy()[:, None] + offset + midpoints(OPEN, 12)).ravel()
    direct = summed_directly(field, *np.meshgrid(across, across, indexing="ij"), OPEN)
    wanted = direct.reshape(4, 12, 4, 12).mean(axis=(1, 3))
    assert relative_error(SeparableHop(kernel, kernel)(torch.tensor(field)), wanted) < 3e-3


def test_convolutional_model_equals_quadrature_with_half_end_pixels():
    field, targets = random_field(8), torch.arange(-6, 14, 3)
    kernel = kernels.convolutional_kernel(8, targets, 0.25, SPREAD)
    points = np.meshgrid(targets + 0.25, targets + 0.25, indexing="ij")
    wanted = summed_directly(field, *points, 1.0, weights=lambda x: (x > 0) & (x < 7))
    assert relative_error(SeparableHop(kernel, kernel)(torch.tensor(field)), wanted) < 1e-3


def test_spectral_model_equals_the_two_dimensional_fft():
    field, frequency = random_field(16), np.fft.fftfreq(16)
    transfer = np.exp(-1j * np.pi * SPREAD * (frequency[:, None] ** 2 + frequency**2))
    kernel = kernels.spectral_kernel(16, torch.arange(16), number(0.0), number(SPREAD), 16)
    found = SeparableHop(kernel, kernel)(torch.tensor(field))
    assert relative_error(found, np.fft.ifft2(np.fft.fft2(field) * transfer)) < 1e-12


def test_spectral_model_equals_quadrature_for_a_band_limited_random_field():
    rng, x = np.random.default_rng(1), np.arange(128) - 63.5
    frequencies, weights = rng.uniform(-0.25, 0.25, 12), rng.normal(size=12)

    def source(at):
        return np.exp(-((at / 12) ** 2)) * (
            np.exp(2j * np.pi * np.outer(at, frequencies)) @ weights
        )

    fine = midpoints(128, 8192)
    chirp = np.exp(1j * np.pi * (x[:, None] - fine) ** 2 / SPREAD) / np.sqrt(1j * SPREAD)
    kernel = kernels.spectral_kernel(128, torch.arange(128), number(0.0), number(SPREAD), 128)
    assert relative_error(kernel.numpy() @ source(x), chirp @ source(fine) / 64) < 1e-6


@pytest.mark.parametrize("propagator", ["aperture", "convolutional", "spectral"])
def test_a_gaussian_beam_spreads_as_the_closed_form_says(propagator):
    """With a fill factor of one and a smooth field, all three must agree."""
    waist, spread, x, targets = 10.0, 200.0, np.arange(128) - 63.5, torch.arange(128)
    kernel = {
        "aperture": lambda: kernels.aperture_kernel(
            128, targets, number(0.0), number(spread), Opening(1), Opening(1)
        ),
        "convolutional": lambda: kernels.convolutional_kernel(128, targets, 0.0, spread),
        "spectral": lambda: kernels.spectral_kernel(128, targets, number(0.0), number(spread), 128),
    }[propagator]()
    growth = 1 + 1j * spread / (np.pi * waist**2)
    wanted = np.exp(-((x / waist) ** 2) / growth) / np.sqrt(growth)
    assert relative_error(kernel.numpy() @ np.exp(-((x / waist) ** 2)), wanted) < 3e-3


def test_rolled_hop_equals_the_direct_sum_between_turned_grids():
    field, roll = random_field(24), 0.014
    source = Grid(24, number([0.2, -0.4]), number(0.0), (1, 1), PIXEL)
    target = Grid(40, number([-0.3, 0.1]), number(roll), (1, 1), PIXEL)
    y, x = np.meshgrid(target.axis_px(0), target.axis_px(1), indexing="ij")
    turned = (y * np.cos(roll) + x * np.sin(roll), x * np.cos(roll) - y * np.sin(roll))

    def kernel(points, axis):
        apart = points.ravel()[:, None] - source.axis_px(axis).numpy()
        chirp = np.exp(1j * np.pi * apart**2 / SPREAD) / np.sqrt(1j * SPREAD)
        return OPEN * np.sinc(OPEN * apart / SPREAD) ** 2 * chirp

    wanted = np.einsum("py,px,yx->p", kernel(turned[0], 0), kernel(turned[1], 1), field)
    hop = RolledHop(source, target, number(SPREAD), torch.complex128)
    level = RolledHop(
        source,
        dataclasses.replace(target, roll_rad=number(0.0)),
        number(SPREAD),
        torch.complex128,
    )
    assert relative_error(hop(torch.tensor(field)), wanted) < 0.04
    assert relative_error(level(torch.tensor(field)), wanted) > 0.2


TINY = Geometry(input_px=8, window_px=10, gaps_m=(0.02,) * 4, beam_diameter_m=4e-4)


@pytest.mark.parametrize("propagator", ["aperture", "convolutional", "spectral"])
def test_gradients_with_respect_to_input_and_masks(propagator):
    network = BenchOptics(TINY, Placement.of(Alignment.nominal(TINY)), propagator, torch.complex128)
    inputs = torch.tensor(random_field(8), requires_grad=True)
    masks = torch.tensor(np.array([random_field(10, s) for s in range(3)]), requires_grad=True)

    def camera(inputs, masks):
        leaving = network.behind_layers(inputs, masks)
        return 1e4 * CameraStage.over(network, Region(-2, -2, 3, 3)).picture(leaving)

    assert torch.autograd.gradcheck(camera, (inputs, masks), fast_mode=True)


def test_gradients_with_respect_to_the_geometry():
    inputs = torch.tensor(random_field(8))
    masks = torch.tensor(np.array([random_field(10, seed) for seed in range(3)]))
    start = Placement.of(Alignment.nominal(TINY))
    # Rolled, so that the check's small steps stay on one kind of hop.
    start = dataclasses.replace(start, rolls_rad=number([0, 0.02, -0.02, 0.02]))
    units = (1, 1e-2, 1e-3, 1e-4, 1e-4, 1, 1)

    def camera(*offsets):
        pairs = zip(vars(start).values(), offsets, units, strict=True)
        placement = Placement(*(value + unit * offset for value, offset, unit in pairs))
        network = BenchOptics(TINY, placement, dtype=torch.complex128)
        leaving = network.behind_layers(inputs, masks)
        return 1e4 * CameraStage.over(network, Region(-2, -2, 3, 3)).picture(leaving)

    offsets = [torch.zeros_like(value, requires_grad=True) for value in vars(start).values()]
    assert torch.autograd.gradcheck(camera, offsets, fast_mode=True)
