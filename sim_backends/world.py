"""The one simulated bench into which all simulated and emulated devices look."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from labctl.core.errors import InputError
from labctl.core.geometry import Geometry
from labctl.devices import CameraSpec, Clock, VirtualClock
from labctl.devices.operator import (
    BlockBeam,
    DoubleSlit,
    FarCamera,
    FitFilter,
    MeterBehind,
    MovePart,
    Optic,
    Request,
    RestoreBeamPath,
    Setup,
    TurnOptic,
)
from sim_backends.drift import Drift
from sim_backends.lattice import Field
from sim_backends.light_path import LightPath
from sim_backends.mishaps import Mishap, Schedule
from sim_backends.movements import after_a_night, after_bumps
from sim_backends.panel import Panel
from sim_backends.presets import Simulation
from sim_backends.sampling import Patch
from sim_backends.screws import after_move
from sim_backends.sensors import ImageSensor, PowerSensor
from sim_backends.truth import FRAME_RATE_HZ, STARTING_ANGLES_DEG, Truth, draw_truth

# Flicker is in phase alone, and averages out over whole frames, so power does not see it.
_WHOLE_FRAMES_S = 4 / FRAME_RATE_HZ
# A panel that changed then has settled.
_LONG_AGO_S = -1e6


class World:
    """It reads the clock and never sleeps: how long a call takes is its device's business.

    Not thread-safe.
    """

    def __init__(
        self,
        simulation: Simulation,
        geometry: Geometry,
        clock: Clock | None = None,
        angles_deg: Mapping[Optic, float] | None = None,
        truth: Truth | None = None,
    ) -> None:
        self.simulation, self.geometry = simulation, geometry
        if any(slm >= geometry.slm_count for slm in simulation.dead_slms):
            raise InputError(
                f"[simulation] in the bench file: dead_slms is {list(simulation.dead_slms)}, but "
                f"this bench's panels are numbered 0 to {geometry.slm_count - 1}."
            )
        self.clock = clock or VirtualClock()
        self.truth = truth or draw_truth(simulation, geometry)
        preset = self.truth.preset
        rngs = np.random.default_rng([simulation.seed, 1]).spawn(5)
        _, power_rng, drift_rng, mishap_rng, self._night_rng = rngs
        self.power_sensor = PowerSensor(preset, geometry.wavelength_m, power_rng)
        self._drift = Drift(preset, self.clock.now_s(), drift_rng)
        self._schedule = Schedule(geometry.slm_count, mishap_rng)
        # The mishaps that have moved a part, or that keep a panel from showing what it was sent.
        self._bumps: list[Mishap] = []
        self._stuck: list[Mishap] = []
        self._sent = [
            np.zeros(geometry.planes_on(slm)[0].panel_shape, np.uint8)
            for slm in range(geometry.slm_count)
        ]
        self._shown = list(self._sent)
        self._curves: tuple[Truth, dict[Optic, float], list[NDArray[np.complex128]]] | None = None
        self._last_frame: NDArray[np.uint16] | None = None
        self._last_reading_w: float | None = None
        self.fit_camera(CameraSpec())
        for _ in range(simulation.nights):
            self.pass_night()
        self.schedule(*simulation.mishaps)

        starting_deg = {**STARTING_ANGLES_DEG, **(angles_deg or {})}
        self.angles_rad = {optic: math.radians(deg) for optic, deg in starting_deg.items()}
        self.setup: Setup = RestoreBeamPath()
        self.optical_density = 0.0
        self.blocked_by_hand = False
        self.shutter_blocking = False

    def fit_camera(self, spec: CameraSpec) -> None:
        rng = np.random.default_rng([self.simulation.seed, 1]).spawn(1)[0]
        self.image_sensor = ImageSensor(spec, self.truth.preset, self.geometry.wavelength_m, rng)
        self._assemble()

    @property
    def measurements(self) -> int:
        """The camera frames and meter readings so far."""
        return self._schedule.measurements

    def schedule(self, *mishaps: Mishap) -> None:
        """Have these strike. Their `at` counts from now."""
        self._schedule.add(mishaps)
        self._follow_mishaps()

    def mend(self) -> None:
        """End every mishap, and call off those to come. Bumped parts go back to their places."""
        self._schedule.clear()
        self._follow_mishaps()

    def pass_night(self) -> None:
        """Let the bench drift as it does overnight."""
        self.truth = after_a_night(self.truth, self.geometry, self._night_rng)
        self._assemble()

    def show(self, slm: int, levels: NDArray[np.uint8]) -> None:
        if slm in self.simulation.dead_slms:
            return
        self._sent[slm] = levels.copy()
        if all(mishap.slm != slm for mishap in self._stuck):
            self._display(slm, self._sent[slm], self.clock.now_s())

    def carry_out(self, request: Request) -> None:
        match request:
            case Setup():
                self.setup = request
            case BlockBeam():
                self.blocked_by_hand = request.blocked
            case FitFilter():
                self.optical_density = request.optical_density
            case TurnOptic():
                self.angles_rad[request.optic] = request.angle_rad
            case MovePart():
                self.truth = after_move(self.truth, self.geometry, request)
                self._assemble()
            case _:
                raise ValueError(f"the simulated bench cannot do this: {request.instruction}")

    def expose(self, exposure_s: float) -> NDArray[np.uint16]:
        """The camera's frame for an exposure that begins now."""
        if self._last_frame is None or not self._schedule.striking("frozen-camera"):
            self._last_frame = self._fresh_frame(exposure_s)
        self._count_measurement()
        return self._last_frame.copy()

    def read_meter_w(self) -> float:
        """The meter's reading that begins now."""
        if self._last_reading_w is None or not self._schedule.striking("frozen-meter"):
            self._last_reading_w = self.power_sensor.read_w(self.power_on_meter_w())
        self._count_measurement()
        return self._last_reading_w

    def _fresh_frame(self, exposure_s: float) -> NDArray[np.uint16]:
        laser_w, now_s = self._laser_w(), self.clock.now_s()
        self._path.point(self._drift.pointing_rad(now_s))
        match self.setup:
            case RestoreBeamPath() if laser_w:
                image = self._path.network_image(self._transmissions(len(self._panels), exposure_s))
            case DoubleSlit() if laser_w:
                # Of the panels before the slits, only the power that they pass matters.
                transmissions = self._transmissions(self.setup.slm, _WHOLE_FRAMES_S)
                transmissions += self._transmissions(self.setup.slm + 1, exposure_s, self.setup.slm)
                drift_rad = self._drift.fringe_rad(now_s) + self._schedule.fringe_rad()
                image = self._path.slit_image(self.setup, transmissions, drift_rad)
            case FarCamera() if laser_w:
                image = self._path.far_image(self.setup, self._transmissions(1, exposure_s)[0])
            case _:
                image = np.zeros(self.image_sensor.spec.shape, np.float32)
        image = self.image_sensor.as_seen(image, self._drift.camera_path_m(now_s, exposure_s))
        lamps_w_per_m2 = self._schedule.room_light_w_per_m2()
        return self.image_sensor.read(image, laser_w, exposure_s, lamps_w_per_m2)

    def power_on_meter_w(self) -> float:
        """The light that falls on the meter during a reading that begins now."""
        laser_w = self._laser_w()
        lamps_w = self._schedule.room_light_w_per_m2() * PowerSensor.AREA_M2
        if not laser_w or not isinstance(self.setup, MeterBehind):
            return lamps_w
        transmissions = self._transmissions(self.setup.slm + 1, _WHOLE_FRAMES_S)
        return lamps_w + laser_w * self._path.power_behind(transmissions)

    def _assemble(self) -> None:
        """Put each part where it now is."""
        truth = after_bumps(self.truth, self.geometry, self._bumps)
        self._panels = [
            Panel(panel, Patch(self.geometry, plane, panel.mounting, self.simulation.modes))
            for plane, panel in zip(self.geometry.beam_path, truth.panels, strict=True)
        ]
        for slm, levels in enumerate(self._shown):
            self._display(slm, levels, _LONG_AGO_S)
        lattices, camera = [panel.lattice for panel in self._panels], self.image_sensor.spec
        self._path = LightPath(truth, self.geometry, lattices, camera)

    def _display(self, slm: int, levels: NDArray[np.uint8], since_s: float) -> None:
        self._shown[slm] = levels
        for plane in self.geometry.planes_on(slm):
            self._panels[plane.index].receive(levels, since_s)

    def _count_measurement(self) -> None:
        self._schedule.count_measurement()
        self._follow_mishaps()

    def _follow_mishaps(self) -> None:
        if (bumps := self._schedule.striking("bumped-camera", "bumped-slm")) != self._bumps:
            self._bumps = bumps
            self._assemble()
        if (stuck := self._schedule.striking("frozen-slm", "blank-slm")) != self._stuck:
            # A panel that comes back shows the last frame that it was sent.
            for slm in {mishap.slm for mishap in self._stuck} - {mishap.slm for mishap in stuck}:
                self._display(slm, self._sent[slm], _LONG_AGO_S)
            for mishap in self._schedule.striking("blank-slm"):
                self._display(mishap.slm, np.zeros_like(self._sent[mishap.slm]), _LONG_AGO_S)
            self._stuck = stuck

    def _laser_w(self) -> float:
        if self.blocked_by_hand or self.shutter_blocking or self.simulation.beam_blocked:
            return 0.0
        drift = self._drift.laser_factor(self.clock.now_s()) * self._schedule.laser_factor()
        return self.truth.laser_power_w * drift * 10**-self.optical_density

    def _transmissions(self, count: int, span_s: float, first: int = 0) -> list[Field]:
        angles_rad, now_s = dict(self.angles_rad), self.clock.now_s()
        if not (self._curves and self._curves[0] is self.truth and self._curves[1] == angles_rad):
            self._curves = self.truth, angles_rad, self.truth.transmissions(angles_rad)
        tables, cold = self._curves[2], self._drift.cold_depth(now_s)
        return [
            self._panels[i].transmission(tables[i], now_s, span_s, cold)
            for i in range(first, count)
        ]
