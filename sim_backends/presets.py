"""The ranges from which a simulated bench draws its faults."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from labctl.core.settings import Settings
from sim_backends.mishaps import Mishap


class Simulation(Settings):
    """The [simulation] table of a bench file."""

    preset: Literal["ideal", "typical", "harsh", "rough", "restless"] = "ideal"
    seed: int = Field(default=0, ge=0)
    # Legendre modes per axis across each cell's open area. A wide-open cell gets one more.
    modes: int = Field(default=2, ge=2, le=4)
    # The same bench, after it has been left to drift for so many nights.
    nights: int = Field(default=0, ge=0, le=365)
    # Faults to rehearse with.
    beam_blocked: bool = False
    dead_slms: tuple[Annotated[int, Field(ge=0)], ...] = ()
    mishaps: tuple[Mishap, ...] = ()


@dataclass(frozen=True)
class Roughness:
    """The flaws that only `rough` has. Their sizes are invented."""

    # On each plane, at every scale from the beam's radius down to the pixel.
    ripple_rms_rad: float = 0.3
    specks_in_beam: float = 8
    dead_share: float = 5e-4
    depth_rms: float = 0.08
    beam_ovality: float = 0.2
    beam_mottle_rms: float = 0.08
    # A ghost is given as a share of the power.
    beam_ghost: float = 0.0025
    sensor_ghost: float = 0.03
    sensor_fringes: float = 0.08
    pixel_gain_rms: float = 0.01
    shading: float = 0.1
    # Amplitudes along each axis.
    pointing_rad: float = 10e-6
    vibration_m: float = 4e-6


@dataclass(frozen=True)
class Unrest:
    """The faults that only `restless` has, beside its flicker. Their sizes are invented."""

    # From a frame's arrival until the crystal starts to move, and the crystal's time constant.
    delay_s: float = 0.035
    response_s: tuple[float, float] = (0.018, 0.025)
    # Along each axis, of the picture on the sensor, drawn anew for each frame.
    shake_rms_m: float = 9e-6
    # A cold panel's phase range is this share above a warm one's.
    cold_depth: float = 0.06
    warming_s: float = 300
    # The share of the light that does not interfere. Half of it is spread over each width.
    haze: float = 0.3
    haze_rms_m: tuple[float, float] = (0.1e-3, 0.35e-3)


@dataclass(frozen=True)
class Preset:
    """A geometric figure is the half-width of a uniform draw. The others are used as they are."""

    panel_shift_px: float = 0
    panel_roll_deg: float = 0
    flips: bool = False
    gap_error_m: float = 0
    camera_shift_m: float = 0
    camera_roll_deg: float = 0
    beam_offset_m: float = 0
    beam_curvature_per_m: float = 0
    wavefront_rms_rad: float = 0
    # The most that a reflective panel's bow adds at the edge of a window, along each axis.
    bow_rad: float = 0
    laser_drift: float = 0.002
    fringe_drift_rad_per_s: float = 0.005
    fringe_walk_rad_per_root_s: float = 0
    hot_pixels: int = 0
    room_light_w_per_m2: float = 0
    # The ripple of each panel's phase depth at the frame rate, as a share of it.
    flicker: float = 0
    # The share of a pixel's drive that comes from its neighbours.
    crosstalk: float = 0
    roughness: Roughness | None = None
    unrest: Unrest | None = None


PRESETS = {
    "ideal": Preset(),
    "typical": Preset(
        panel_shift_px=6,
        panel_roll_deg=0.1,
        flips=True,
        gap_error_m=5e-3,
        camera_shift_m=0.2e-3,
        camera_roll_deg=0.5,
        beam_offset_m=0.2e-3,
        beam_curvature_per_m=1 / 20,
        wavefront_rms_rad=0.1,
        bow_rad=0.8,
        laser_drift=0.01,
        fringe_drift_rad_per_s=0.02,
        hot_pixels=60,
        room_light_w_per_m2=2e-3,
    ),
    "harsh": Preset(
        panel_shift_px=20,
        panel_roll_deg=0.4,
        flips=True,
        gap_error_m=15e-3,
        camera_shift_m=0.5e-3,
        camera_roll_deg=2,
        beam_offset_m=0.5e-3,
        beam_curvature_per_m=1 / 5,
        wavefront_rms_rad=0.3,
        bow_rad=1.6,
        laser_drift=0.05,
        fringe_drift_rad_per_s=0.02,
        fringe_walk_rad_per_root_s=0.04,
        hot_pixels=300,
        room_light_w_per_m2=1e-2,
        flicker=0.02,
        crosstalk=0.12,
    ),
}
PRESETS["rough"] = replace(
    PRESETS["typical"], wavefront_rms_rad=0.3, bow_rad=1.6, crosstalk=0.2, roughness=Roughness()
)
PRESETS["restless"] = replace(PRESETS["rough"], flicker=0.08, unrest=Unrest())
