"""A model on the SLMs."""

import math
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labctl.bench import Bench, OperatorNeeded
from labctl.core.errors import InputError
from labctl.devices.operator import RestoreBeamPath, optics_of
from labctl.measurement.photometer import Frame, Photometer, Shot
from labctl.measurement.readout import Readout
from labctl.models.calibration import Calibration
from labctl.models.classifier import Classifier
from labctl.models.feasibility import why_not_on_a_bench
from labctl.models.input_modes import Inputs
from labctl.models.model import Model, WindowedModel
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Masks, Vector


@dataclass(frozen=True)
class Deployed(Event):
    levels: Masks
    # Each detector's top, left, height and width in turn, in camera pixels.
    detectors_on_sensor: Vector


@dataclass(frozen=True)
class Reading:
    # One for each label, as `Classifier.per_label` makes them.
    powers: NDArray[np.float64]
    # Counts per second, in each cell of the model's view.
    pattern: Frame
    shot: Shot
    # The sums over each detector's cells.
    detector_powers: NDArray[np.float64]


def restore_angles(bench: Bench, calibration: Calibration) -> None:
    for optic in optics_of(bench.geometry):
        if optic in calibration.angles_deg:
            bench.turn(optic, math.radians(calibration.angles_deg[optic]))


def set_up_network(bench: Bench, calibration: Calibration) -> None:
    """The plain network with the calibration's angles, and its temper if that is this bench's."""
    restore_angles(bench, calibration)
    bench.arrange(RestoreBeamPath())
    made = calibration.provenance
    is_ours = (made.bench, made.nature) == (bench.config.name, bench.nature)
    bench.temper = temper = calibration.temper if is_ours else None
    if temper is not None and temper.optical_density and not bench.optical_density:
        # Without the filter, pairs of short exposures stand in for whole periods.
        with suppress(OperatorNeeded):
            bench.fit_filter(temper.optical_density)


@emits(Deployed)
class Deployment:
    """Making one shows the masks. After that, `read` shows an image and reads the detectors."""

    def __init__(self, bench: Bench, model: Classifier, run: RunContext) -> None:
        if reason := why_not_on_a_bench(model):
            raise InputError(reason)
        model.calibration.check_fits(bench.geometry)
        model.calibration.check_camera(bench.camera.spec)
        model.calibration.check_bench(bench)
        for warning in model.calibration.warnings():
            run.warn(warning)
        self._bench = bench
        self._readout = Readout(
            bench.camera.spec,
            model.calibration.alignment,
            model.geometry.cell_m,
            model.view,
            model.detectors,
        )
        self._photometer: Photometer | None = None
        self._model, self._members, self._run = model, model.members, run
        self._on_slms: Classifier | None = None
        self.set_up()

    def set_up(self) -> None:
        """Turn the optics, let the light in and show the masks, whatever the bench did last."""
        set_up_network(self._bench, self._model.calibration)
        self.forget_masks()
        self._show_masks_of(self._members[0])
        for member in self._members:
            self._run.emit(Deployed(member.model.levels, self._readout.boxes_px.ravel()))

    def read(self, image: Inputs, masks: Model | None = None) -> Reading:
        """An ensemble's members are shown in turn. The pattern and the frame are the first's.

        `masks` is a copy of the model with other grey levels, which are shown in its place.
        """
        members = self._members if masks is None else masks.members
        each = [self._read(member, image) for member in members]
        powers = np.concatenate([self._readout.powers(pattern) for pattern, _ in each])
        return Reading(self._model.per_label(powers), *each[0], powers)

    def read_pattern(
        self,
        member: WindowedModel,
        image: Inputs,
        exposure_s: float | None = None,
        one_frame: bool = False,
    ) -> tuple[Frame, float]:
        """The pattern for any masks, and its exposure. With `one_frame`, that is not adjusted."""
        photometer = self._show_input(member, image)
        with nullcontext() if exposure_s is None else photometer.exposure_set_to(exposure_s):
            if one_frame:
                shot = photometer.shoot_as_set()
            else:
                shot = photometer.shoot(self._readout.watched)
        return self._readout.pattern(shot.rate), shot.exposure_s

    def take_dark_frames(self) -> Photometer:
        """Later patterns are less these dark frames."""
        self._photometer = Photometer(self._bench)
        return self._photometer

    def read_darkness(self, exposure_s: float) -> Frame:
        """The pattern with the beam blocked. It is zero unless the room light has changed."""
        photometer = self._photometer or self.take_dark_frames()
        with self._bench.beam_blocked(), photometer.exposure_set_to(exposure_s):
            return self._readout.pattern(photometer.shoot_as_set().rate)

    def forget_masks(self) -> None:
        """Send the masks again before the next frame."""
        self._on_slms = None

    def _show_masks_of(self, member: WindowedModel) -> None:
        # Masks that are up are not sent again: a check would mend the fault that it looks for.
        if member.model is not self._on_slms:
            # If a panel fails half way, no member is up.
            self._on_slms = None
            self._bench.send(member.model.frames())
            self._on_slms = member.model

    def _read(self, member: WindowedModel, image: Inputs) -> tuple[Frame, Shot]:
        if member is not self._members[0]:
            self._run.check_cancelled()
        # No light is no fault if there is none to show, as in a window that misses the strokes.
        blank = not (image * member.window).any()
        shot = self._show_input(member, image).shoot(
            self._readout.watched, faint=blank, summed=True
        )
        return self._readout.pattern(shot.rate), shot

    def _show_input(self, member: WindowedModel, image: Inputs) -> Photometer:
        self._show_masks_of(member)
        photometer = self._photometer or self.take_dark_frames()
        self._bench.send({0: self._model.input_frame(image * member.window)})
        return photometer


@emits(Deployment)
def show_masks(bench: Bench, model: Classifier, run: RunContext) -> None:
    """Show the masks, with a dark input."""
    Deployment(bench, model, run)
    bench.show({0: model.calibration.encoding.dark_grey})
    run.say(f"The masks are on the {bench.nature} bench.")


@emits(show_masks)
def deploy(bench: Bench, model: Classifier, run: RunContext) -> None:
    """Show the masks, and hold them until the run is cancelled."""
    show_masks(bench, model, run)
    run.hold(meanwhile=bench.restore_slms)
