"""A bench worked by hand, between recorded runs. Use it on the thread that owns the bench."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from labctl.bench import Bench, BenchConfig
from labctl.devices import CameraSpec, DeviceError, DeviceKind
from labctl.devices.operator import Optic, RestoreBeamPath, Setup, optics_of
from labctl.measurement.deployment import Deployment, Reading
from labctl.measurement.diagnosis.lighting import let_light_through
from labctl.measurement.live import LiveView
from labctl.measurement.photometer import Photometer
from labctl.measurement.slm_patterns import Pattern
from labctl.models.calibration import Calibration
from labctl.models.classifier import Classifier
from labctl.models.input_modes import Inputs
from labctl.runs import RunContext
from labctl.runs.events import BenchChanged, ShutterMoved, Sink
from labctl.runs.runner import device_update

_T = TypeVar("_T")


@dataclass(frozen=True)
class BenchState:
    """A bench at one moment, for threads that may not touch it. None stands for unknown."""

    config: BenchConfig
    nature: DeviceKind
    connected: bool
    # What is wrong with each device that has failed.
    faults: Mapping[str, str]
    setup: Setup
    optical_density: float
    camera: CameraSpec
    exposure_s: float | None
    auto_exposure: bool
    has_dark: bool
    subtract_dark: bool
    shutter_blocking: bool | None
    angles_rad: Mapping[Optic, float | None]
    # The model whose masks are up, with the light let in.
    deployed: Classifier | None


class ManualControl:
    def __init__(self, bench: Bench, sink: Sink) -> None:
        self.bench, self.live = bench, LiveView(bench)
        self.faults: dict[str, str] = {}
        self._run = RunContext([sink])
        # Kept while other things are shown, since making one asks for the beam to be blocked.
        self._deployment: tuple[Classifier, Deployment] | None = None
        self._masks_are_up = False
        self._reading_exposure_s: float | None = None
        bench.observer = lambda request: self._run.display(BenchChanged(request.instruction))
        for device in filter(None, (*bench.slms, bench.shutter)):
            device.observer = lambda *report: self._run.display(device_update(bench, *report))

    @property
    def connected(self) -> bool:
        return all(device.is_open for device in self.bench.devices.values())

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Note which device an error comes from."""
        try:
            yield
        except DeviceError as error:
            # Several devices that did not open are reported together, a line for each.
            for line in str(error).splitlines():
                if (name := line.partition(":")[0]) in self.bench.devices:
                    self.faults[name] = line
            raise

    def connect(self) -> None:
        """Open every device afresh. What was arranged by hand is taken to be still in place."""
        self.disconnect()
        self.bench.open()
        self.bench.make_safe()
        if "meter" in self.bench.devices:
            meter, wavelength_m = self.bench.meter, self.bench.geometry.wavelength_m
            if meter.wavelength_limits_m[0] <= wavelength_m <= meter.wavelength_limits_m[1]:
                meter.set_wavelength_m(wavelength_m)
            else:
                self._run.warn("The laser's wavelength is outside the meter's range.")

    def disconnect(self) -> None:
        self._deployment, self._masks_are_up = None, False
        self.faults.clear()
        self.bench.close()

    def blank(self) -> None:
        """Close the shutter and blank every SLM. A failure is raised once all have been tried."""
        self.forget_masks()
        shutter, failures = self.bench.shutter, []
        steps = [partial(shutter.set_blocking, True)] if shutter and shutter.is_open else []
        steps += [partial(slm.fill, 0, settle=False) for slm in self.bench.slms if slm.is_open]
        for step in steps:
            try:
                step()
            except DeviceError as error:
                failures.append(error)
        if failures:
            raise failures[0]

    def forget_masks(self) -> None:
        """Call it before a routine takes the bench."""
        self._masks_are_up = False

    def show(self, pattern: Pattern, calibration: Calibration | None) -> None:
        frame = pattern.frame(self.bench.geometry, calibration)
        if pattern.slm:
            self.forget_masks()
        self.bench.slms[pattern.slm].show(frame)

    def find_light(self, run: RunContext) -> None:
        """Restore the network, and show on each SLM a flat level that passes much light."""
        self.arrange(RestoreBeamPath())
        let_light_through(self.bench, Photometer(self.bench), run)

    def arrange(self, setup: Setup) -> None:
        self.forget_masks()
        self.bench.arrange(setup)

    def turn(self, optic: Optic, angle_rad: float) -> None:
        self.forget_masks()
        self.bench.turn(optic, angle_rad)

    def set_shutter(self, blocking: bool) -> None:
        if self.bench.shutter is not None:
            self.bench.shutter.set_blocking(blocking)

    def set_exposure_s(self, exposure_s: float) -> None:
        self.live.auto_exposure = False
        spec = self.bench.camera.spec
        self.bench.camera.set_exposure_s(
            min(max(exposure_s, spec.min_exposure_s), spec.max_exposure_s)
        )

    def zero_meter(self) -> None:
        shutter = self.bench.shutter
        if shutter is not None and shutter.blocking:
            self.bench.meter.zero()
            return
        with self.bench.beam_blocked():
            self.bench.meter.zero()

    def deploy(self, model: Classifier) -> None:
        """Put the masks up and let the light in, ready for `read`."""
        if self._deployment is not None and self._deployment[0] is model:
            self._deployment[1].set_up()
        else:
            self._deployment = (model, Deployment(self.bench, model, self._run))
            self._reading_exposure_s = None
        self._masks_are_up = True

    def exchange(self, before: Classifier, model: Classifier) -> None:
        """Put a model up in the place of `before`, only if that is up and the light is on."""
        if self._deployed is before and not self._shutter_blocking():
            self.forget_masks()
            self.deploy(model)

    def read(self, model: Classifier, image: Inputs) -> Reading | None:
        """The bench's answer to one image, or None if that model is no longer up."""
        if self._deployment is None or self._deployed is not model or self._shutter_blocking():
            return None
        # The deployment trusts the exposure that it last set, which live view may have changed.
        if self._reading_exposure_s not in (None, self.bench.camera.exposure_s):
            self.bench.camera.set_exposure_s(self._reading_exposure_s)
        try:
            return self._deployment[1].read(image)
        finally:
            self._reading_exposure_s = self._ask("camera", lambda: self.bench.camera.exposure_s)

    def report_shutter(self) -> None:
        """A shutter can also be worked from its own front panel."""
        if self.bench.shutter is not None:
            self._run.display(ShutterMoved(self._shutter_blocking()))

    def state(self) -> BenchState:
        bench, blocking = self.bench, self._shutter_blocking()
        exposure_s = self._ask("camera", lambda: bench.camera.exposure_s)
        angles_rad = {
            optic: self._ask(optic, partial(bench.angle_rad, optic))
            if optic in bench.mounts
            else bench.angle_rad(optic)
            for optic in optics_of(bench.geometry)
        }
        return BenchState(
            config=bench.config,
            nature=bench.nature,
            connected=self.connected,
            faults=dict(self.faults),
            setup=bench.setup,
            optical_density=bench.optical_density,
            camera=bench.camera.spec,
            exposure_s=exposure_s,
            auto_exposure=self.live.auto_exposure,
            has_dark=self.live.has_dark,
            subtract_dark=self.live.subtract_dark,
            shutter_blocking=blocking,
            angles_rad=angles_rad,
            deployed=None if blocking else self._deployed,
        )

    @property
    def _deployed(self) -> Classifier | None:
        return self._deployment[0] if self._deployment and self._masks_are_up else None

    def _shutter_blocking(self) -> bool | None:
        shutter = self.bench.shutter
        blocking = None if shutter is None else self._ask("shutter", lambda: shutter.blocking)
        self.live.is_shut = bool(blocking)
        return blocking

    def _ask(self, name: str, read: Callable[[], _T]) -> _T | None:
        """A device that has failed is left alone, since each question would wait for a time-out."""
        if name in self.faults or not self.bench.devices[name].is_open:
            return None
        try:
            return read()
        except DeviceError as error:
            self.faults[name] = str(error)
            self._run.warn(str(error))
            return None
