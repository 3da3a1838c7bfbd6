"""The simulator's optics against brute force, which shares none of their shortcuts."""

import numpy as np
import pytest
from numpy.polynomial import legendre

from sim_backends.fine_optics import Lattice, PanelHop, SensorHop
from sim_backends.liquid_crystal import Cell
from sim_backends.truth import Mounting

SPREAD, OPEN, SIZE = 24.0, 0.58**0.5, 14
NODES, WEIGHTS = legendre.leggauss(5)


def lattice(shift, roll_rad):
    axis = np.arange(SIZE) - (SIZE - 1) / 2
    return Lattice(axis + shift[0], axis + shift[1], roll_rad, OPEN)


def in_the_lab(y, x, roll_rad):
    y, x = np.meshgrid(y, x, indexing="ij")
    cos, sin = np.cos(roll_rad), np.sin(roll_rad)
    return (y * cos + x * sin).ravel(), (x * cos - y * sin).ravel()


def nodes_of(panel):
    y, x = ((axis[:, None] + OPEN / 2 * NODES).ravel() for axis in (panel.y_px, panel.x_px))
    return in_the_lab(y, x, panel.roll_rad)


def brute_force(values, source, target):
    weights = np.tile(WEIGHTS * OPEN / 2, SIZE)
    apart = (target[0][:, None] - source[0]) ** 2 + (target[1][:, None] - source[1]) ** 2
    kernel = np.exp(1j * (np.pi / SPREAD * apart).astype(np.float32)) / (1j * SPREAD)
    return kernel @ (values * np.outer(weights, weights).ravel())


@pytest.fixture(scope="module")
def scene():
    masks = np.exp(2j * np.pi * np.random.default_rng(0).random((2, SIZE, SIZE)))
    first, second = lattice((0.3, -0.2), -0.005), lattice((-0.4, 0.1), 0.007)
    camera = Mounting((1.5, -2.0), 0.03, (True, False))
    rows, columns = -0.25 * (np.arange(40) - 19.5), 0.25 * (np.arange(56) - 27.5)
    at_nodes = [np.kron(mask, np.ones((5, 5))).ravel() for mask in masks]
    arriving = brute_force(at_nodes[0], nodes_of(first), nodes_of(second))
    pixels = in_the_lab(rows + 1.5, columns - 2.0, camera.roll_rad)
    image = np.abs(brute_force(arriving * at_nodes[1], nodes_of(second), pixels)) ** 2
    return masks, first, second, camera, image.reshape(40, 56)


@pytest.mark.parametrize(("modes", "tolerance"), [(2, 0.06), (3, 0.02)])
def test_two_random_masks_shifted_and_rolled_onto_a_flipped_camera(scene, modes, tolerance):
    masks, first, second, camera, wanted = scene
    field = (OPEN * masks[0]).astype(np.complex64)[None, :, None, :]
    field = PanelHop(first, second, SPREAD, modes)(field) * masks[1][None, :, None, :]
    image = SensorHop(second, SPREAD, modes, camera, (40, 56), 0.25)(field.astype(np.complex64))
    assert np.linalg.norm(image - wanted) / np.linalg.norm(wanted) < tolerance


def test_the_jones_matrix_equals_a_stack_of_thin_retarders():
    cell = Cell(np.radians(89), 0.0, (0.05, 2.5), 0.12, 130, 80, inverted=False)
    beta, delta = (values[140] for values in cell.retardances_rad())

    def retarder(angle_rad, retardance_rad):
        cos, sin = np.cos(angle_rad), np.sin(angle_rad)
        turn = np.array([[cos, sin], [-sin, cos]])
        return turn.T @ np.diag([np.exp(-1j * retardance_rad), 1]) @ turn

    stack = retarder(0, 2 * delta)
    for share in (np.arange(1000) + 0.5) / 1000:
        stack = retarder(share * cell.twist_rad, 2 * beta / 1000) @ stack
    stack = retarder(cell.twist_rad, 2 * delta) @ stack
    assert cell.jones_matrices()[140] == pytest.approx(stack, abs=1e-5)
