"""What a simulated bench really is. Routines have to find this out by measuring.

Pairs are (y, x). A part's own frame is the laboratory's, turned by the part's roll from x
towards y. A flip reverses the part's rows or columns within that frame.
"""

import cmath
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from labctl.core.geometry import Geometry
from labctl.core.planes import MOST_LAYERS, Plane
from labctl.devices.operator import ALL_OPTICS, Optic
from sim_backends.flaws import (
    BeamFlaws,
    PanelFlaws,
    draw_beam_flaws,
    draw_crosstalk,
    draw_panel_flaws,
)
from sim_backends.liquid_crystal import Cell, retardance_factor
from sim_backends.presets import PRESETS, Preset, Roughness, Simulation
from sim_backends.reflective import Mirrors, PhaseCell
from sim_backends.sampling import Mounting, simulated_px, window_px

# As someone would set them by eye: SLM0 between crossed polarisers, the others mostly for phase.
# Behind a plane that has no analyser, the light is polarised as if it had one at this angle.
STARTING_ANGLES_DEG: dict[Optic, float] = dict(
    zip(ALL_OPTICS, (45, 135, 85, 100, *(67.5, 100) * (MOST_LAYERS - 1)), strict=True)
)
FRAME_RATE_HZ = 60
# A short gap is out by no more than this share of it.
_WORST_GAP_SHARE = 0.25
_FOUR_NEIGHBOURS = np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]]) / 4


@dataclass(frozen=True)
class Wavefront:
    """A few long ripples, less their piston and tilt across the window."""

    cycles_per_px: NDArray[np.float64]
    weights_rad: NDArray[np.complex128]
    piston_and_tilt: NDArray[np.float64]

    def phase_rad(
        self, y_px: NDArray[np.float64], x_px: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        along_y = np.exp(2j * np.pi * np.outer(y_px, self.cycles_per_px[:, 0]))
        along_x = np.exp(2j * np.pi * np.outer(self.cycles_per_px[:, 1], x_px))
        piston, tilt_y, tilt_x = self.piston_and_tilt
        ripples = ((along_y * self.weights_rad) @ along_x).real
        return ripples - piston - tilt_y * y_px[:, None] - tilt_x * x_px


@dataclass(frozen=True)
class PanelTruth:
    """Of one plane. Places are in its neurons."""

    cell: Cell | PhaseCell | Mirrors
    mounting: Mounting
    wavefront: Wavefront
    # Power passed by the glass, electrodes and analyser, apart from the fill factor.
    clearness: float
    response_time_s: float
    # Replaces the cell's 256 transmissions, to simulate a panel whose curves were measured.
    table: NDArray[np.complex128] | None = None
    # The field that a reflective panel's cover glass sends on, beside the crystal's.
    unmodulated: complex = 0
    # Times the square of y and of x.
    bow_rad_per_px2: tuple[float, float] = (0, 0)
    flicker: float = 0
    # The crystal starts to move only with the panel's next refresh, or later.
    delay_s: float = 1 / FRAME_RATE_HZ
    # A kernel on the drive.
    crosstalk: NDArray[np.float64] | None = None
    flaws: PanelFlaws | None = None

    def aberration_rad(
        self, y_px: NDArray[np.float64], x_px: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        bow_y, bow_x = self.bow_rad_per_px2
        return self.wavefront.phase_rad(y_px, x_px) + bow_y * y_px[:, None] ** 2 + bow_x * x_px**2


@dataclass(frozen=True)
class Truth:
    preset: Preset
    panels: tuple[PanelTruth, ...]
    gaps_m: tuple[float, ...]
    camera: Mounting
    laser_power_w: float
    beam_diameter_m: float
    beam_offset_m: tuple[float, float]
    # One over the wavefront's radius at SLM0; positive if the beam diverges.
    beam_curvature_per_m: float
    # How far each optic's axis is from what its scale says.
    scale_errors_rad: Mapping[Optic, float]
    beam_flaws: BeamFlaws | None = None

    def transmissions(self, angles_rad: Mapping[Optic, float]) -> list[NDArray[np.complex128]]:
        """Each plane's 256 field transmissions with the optics at these angles."""
        actual = [angles_rad[optic] + error for optic, error in self.scale_errors_rad.items()]
        tables = []
        for index, panel in enumerate(self.panels):
            before, analyser = actual[2 * index : 2 * index + 2]
            # A half-wave plate mirrors the polarisation that left the last analyser.
            incoming = before if index == 0 else 2 * before - actual[2 * index - 1]
            table = panel.table
            if table is None:
                table = panel.cell.transmission(incoming, analyser) + panel.unmodulated
            tables.append(table * math.sqrt(panel.clearness))
        return tables


def draw_truth(simulation: Simulation, geometry: Geometry) -> Truth:
    preset = PRESETS[simulation.preset]
    rng = np.random.default_rng([simulation.seed, 0])

    def within(half_width: float) -> float:
        return float(rng.uniform(-half_width, half_width))

    def mounting(shift_px: float, roll_deg: float) -> Mounting:
        flip_y, flip_x = (bool(flip and preset.flips) for flip in rng.integers(2, size=2))
        shift = (within(shift_px), within(shift_px))
        return Mounting(shift, math.radians(within(roll_deg)), (flip_y, flip_x))

    panels: list[PanelTruth] = []
    for plane in geometry.beam_path:
        panel = PanelTruth(
            cell=_draw_cell(rng, for_images=plane.index == 0),
            mounting=mounting(preset.panel_shift_px, preset.panel_roll_deg),
            wavefront=_draw_wavefront(rng, preset.wavefront_rms_rad, window_px(geometry, plane)),
            clearness=rng.uniform(0.55, 0.65),
            response_time_s=rng.uniform(0.02, 0.04),
        )
        if (first := geometry.planes_on(plane.slm)[0].index) < plane.index:
            # Another pass meets the same panel, at another place, which the mirror's aim sets.
            place = replace(panels[first].mounting, shift_px=panel.mounting.shift_px)
            panels.append(replace(panels[first], mounting=place, wavefront=panel.wavefront))
        else:
            panel = _of_its_kind(panel, plane, preset, rng)
            cell = panel.cell.scaled(retardance_factor(geometry.wavelength_m))
            panels.append(replace(panel, cell=cell))
    truth = Truth(
        preset=preset,
        panels=tuple(panels),
        gaps_m=tuple(
            gap_m + within(min(preset.gap_error_m, _WORST_GAP_SHARE * gap_m))
            for gap_m in geometry.gaps_m
        ),
        camera=mounting(preset.camera_shift_m / geometry.pitch_m, preset.camera_roll_deg),
        laser_power_w=rng.uniform(4e-3, 5e-3),
        beam_diameter_m=geometry.beam_diameter_m * (1 + within(0.05) * preset.flips),
        beam_offset_m=(within(preset.beam_offset_m), within(preset.beam_offset_m)),
        beam_curvature_per_m=within(preset.beam_curvature_per_m),
        scale_errors_rad={o: math.radians(within(0.4)) for o in ALL_OPTICS[: 2 * len(panels)]},
    )
    if preset.roughness is None:
        return truth
    return _roughened(truth, geometry, preset.roughness, rng)


def _of_its_kind(
    panel: PanelTruth, plane: Plane, preset: Preset, rng: np.random.Generator
) -> PanelTruth:
    """A twisted-nematic panel, made into the plane's kind."""
    if plane.kind == "dmd":
        off = cmath.rect(rng.uniform(500, 2000) ** -0.5, rng.uniform(0, math.tau))
        return replace(panel, cell=Mirrors(off), response_time_s=20e-6)
    panel = replace(panel, flicker=preset.flicker)
    if (unrest := preset.unrest) is not None:
        response_s = rng.uniform(*unrest.response_s)
        panel = replace(panel, delay_s=unrest.delay_s, response_time_s=response_s)
    if preset.crosstalk:
        panel = replace(panel, crosstalk=np.pad([[1.0]], 1) + preset.crosstalk * _FOUR_NEIGHBOURS)
    if plane.kind == "twisted-nematic":
        return panel
    range_rad = rng.choice([-np.pi, np.pi]) * rng.uniform(2.1, 2.6)
    bow = preset.bow_rad * rng.choice([-1, 1]) * rng.uniform(0.3, 1, 2) / (plane.window_px / 2) ** 2
    return replace(
        panel,
        cell=PhaseCell(range_rad, rng.uniform(100, 155), rng.uniform(120, 240)),
        clearness=rng.uniform(0.65, 0.75),
        unmodulated=cmath.rect(math.sqrt(rng.uniform(0.003, 0.015)), rng.uniform(0, math.tau)),
        bow_rad_per_px2=tuple(bow),
    )


def _roughened(
    truth: Truth, geometry: Geometry, rough: Roughness, rng: np.random.Generator
) -> Truth:
    kernels = [draw_crosstalk(rng, truth.preset.crosstalk) for _ in range(geometry.slm_count)]
    panels = []
    for plane, panel in zip(geometry.beam_path, truth.panels, strict=True):
        beam_px = geometry.beam_diameter_m / plane.pitch_m[0]
        flaws = draw_panel_flaws(rng, rough, plane, simulated_px(geometry, plane), beam_px)
        crosstalk = None if panel.crosstalk is None else kernels[plane.slm]
        panels.append(replace(panel, flaws=flaws, crosstalk=crosstalk))
    return replace(truth, panels=tuple(panels), beam_flaws=draw_beam_flaws(rng, rough))


def _draw_cell(rng: np.random.Generator, for_images: bool) -> Cell:
    return Cell(
        twist_rad=math.radians(rng.uniform(89, 91)),
        director_rad=math.radians(rng.uniform(41, 49)),
        birefringence_rad=(rng.uniform(0.04, 0.06), rng.uniform(2.2, 2.7)),
        edge_rad=rng.uniform(0.05, 0.15),
        midpoint_grey=rng.uniform(110, 160),
        width_grey=rng.uniform(60, 100),
        # SLM0 is dark at grey 0, as in the paper. The others' phase may rise or fall.
        inverted=bool(rng.integers(2)) and not for_images,
    )


def _draw_wavefront(rng: np.random.Generator, rms_rad: float, window_px: int) -> Wavefront:
    cycles_per_px = rng.normal(0, 0.6, (12, 2)) / window_px
    weights = rng.normal(size=12) + 1j * rng.normal(size=12)
    axis_px = np.linspace(-(window_px - 1) / 2, (window_px - 1) / 2, window_px)
    ripples = Wavefront(cycles_per_px, weights, np.zeros(3)).phase_rad(axis_px, axis_px)
    slopes = [ripples.mean(axis=1 - axis) @ axis_px / (axis_px @ axis_px) for axis in (0, 1)]
    plane = np.array([ripples.mean(), *slopes])
    scale = rms_rad / Wavefront(cycles_per_px, weights, plane).phase_rad(axis_px, axis_px).std()
    return Wavefront(cycles_per_px, weights * scale, plane * scale)
