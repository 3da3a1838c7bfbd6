"""The references of a deployed model: two fixed inputs, and their patterns round the detectors."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from labctl.bench import Bench
from labctl.core.errors import BenchFault
from labctl.measurement.deployment import Deployment
from labctl.measurement.health import ReferencePattern
from labctl.measurement.monitor.baseline import Allowance, Changes, Look
from labctl.measurement.monitor.causes import came_and_went, room_light_changed
from labctl.measurement.monitor.likeness import DetectorArea
from labctl.measurement.monitor.movement import CAMERA, BenchMoved, MovementSearch, PlaneProbe
from labctl.measurement.monitor.references import References
from labctl.measurement.photometer import Frame
from labctl.measurement.registration import shifted
from labctl.models.classifier import Classifier
from labctl.models.input_modes import Inputs
from labctl.models.model import Model, WindowedModel
from labctl.runs import RunContext, emits

# A smaller change than this turns only answers that were nearly ties. Without such a floor, a
# camera with no noise would make a fault of the slightest drift. Two detectors can swap only if
# they differ by less than 11 % of the root of all the powers' summed squares. The floor is fixed,
# because nearly every set of images has a few ties that any drift can turn.
_HARMLESS = 0.08
_MOST_DRIFT = 2.5
# Beyond this change, little of a pattern is left.
_UNRECOGNISABLE = 0.5
# Less than this does a camera no harm, and a panel that was never fitted can seem so far out.
_MOVED_PX = 2
# A picture stands still if its usual shift is less than this share of a harmless one.
_STILL = 0.15
_POOR_MISMATCH = 0.5
_POWER_FACTOR = 1.3
_SECOND_LOOKS = 4
_BLOCKS, _LIT_SHARE = 8, 1 / 3
# A probe's blocks are few, so that it still overlaps itself after a large movement.
_PROBE_BLOCKS = 5


@emits(ReferencePattern)
class ModelReferences(References[Frame]):
    """The answers depend on how the light is shared, so a change of its power is no fault.

    An ensemble changes the masks, and so does training with light. The second reference then has
    masks of its own, so that a panel that has frozen on any masks spoils at least one of the two.
    """

    # Checks start close together, so that a bad start costs little.
    interval, longest_interval = 5, 40
    tolerance = least_difference = _HARMLESS

    def __init__(
        self,
        bench: Bench,
        deployment: Deployment,
        model: Classifier,
        run: RunContext,
        masks_change: bool = False,
    ) -> None:
        super().__init__(bench)
        self._deployment, self._model, self._run = deployment, model, run
        self._area = DetectorArea(model.view, model.detectors)
        self.all_in_each_check = masks_change or len(model.members) > 1
        self._cell_m = min(model.geometry.cell_m)
        side_px = model.geometry.input_px
        own = WindowedModel(model.members[0].model, np.ones((side_px, side_px), bool))
        every_layer = range(1, len(model.geometry.beam_path))
        self._members = own, _scrambled(own, every_layer) if self.all_in_each_check else own
        self._images = _two_inputs(model)
        self._search = MovementSearch(own.model, self._images[0], self._area)
        self._is_recorded = self._told_of_power = False

    def begin(self) -> tuple[list[Frame], dict[int, float]]:
        self._exposures_s: dict[int, float] = {}
        first, second = self.read(0), self.read(1)
        # The second reference is the first with another input, unless it has other masks too.
        self._first_probes = self._probe_planes(None if self.all_in_each_check else second)
        if self._is_darkness_stale(first):
            self._deployment.take_dark_frames()
            raise room_light_changed()
        # However noisy the bench, one reference must never pass for the other.
        most = max(self._area.change(first, second) / 2 / self.tolerance, 1)
        self.allowance = Allowance((most, self._most_shift), _MOST_DRIFT, steady_s=math.inf)
        return [first, second], self._differences(first, self._first_probes)

    def read(self, reference: int) -> Frame:
        pattern, self._exposures_s[reference] = self._deployment.read_pattern(
            self._members[reference], self._images[reference], self._exposures_s.get(reference)
        )
        return pattern

    def change(self, new: Frame, old: Frame) -> Changes:
        change, shift_px = self._area.beside_shift(old, new, self._reach_m / self._cell_m)
        return np.array(
            [change / self.tolerance, shift_px * self._cell_m / self._shift_tolerance_m]
        )

    def reading_tolerance(self) -> float:
        """How far two readings of one image may lie apart. They are noisier than a reference's."""
        change, shift = self.baseline.limits()
        steps_px = np.eye(2) * shift * self._shift_tolerance_m / self._cell_m
        first = self._first_pattern
        shaken = max(self._area.change(first, shifted(first, step)) for step in steps_px)
        is_shaking = self.baseline.scatter[1] > _STILL
        return max(2 * self.tolerance * float(change), shaken if is_shaking else 0)

    def light(self, reading: Frame) -> float:
        return self._area.level(reading)

    def cause(self, new: Frame, old: Frame) -> BenchFault:
        """Whichever reference has changed, it is the first that is probed, a plane at a time."""
        seen = self.look(0)
        before, now = self._first_pattern, seen.new.reading
        change = self._area.change(before, now)
        beside_background = self._area.beside_background(before, now)
        if seen.is_change and beside_background < min(change / 3, _UNRECOGNISABLE):
            return room_light_changed()
        probes = self._probe_planes()
        if fault := self.dead_panels(self._differences(now, probes)):
            return fault
        if not seen.is_change:
            return came_and_went()
        if (movement := self._search.between(before, now, probes)) is not None:
            return movement.fault()
        return BenchMoved(
            "The light's pattern has changed, although every SLM answers, so a panel or the beam "
            "has probably moved.",
            small=change < _UNRECOGNISABLE,
        )

    def check_start(self) -> None:
        if moved := self._moved_since_run_began() or self._moved_since_alignment():
            if not self._bench.allow_drift:
                raise moved
            # Drift that the user has chosen to accept is still worth a warning.
            self._run.warn(str(moved))

    def were_spoilt(self, now: Look[Frame]) -> bool:
        """They were if the bench is now far more like the model."""
        mismatch = self._search.mismatch
        return now.reference == 0 and mismatch(now.reading) < mismatch(self._first_pattern) / 2

    def resend_frames(self) -> None:
        self._deployment.forget_masks()

    def note_accepted_reading(self) -> None:
        """Record the patterns on which accepted readings rest, and tell of a change of power."""
        if not self._is_recorded:
            self._is_recorded = True
            for look in self.baseline.first:
                self._run.emit(ReferencePattern(look.reference, look.reading))
        for light in map(self.light_share, self.baseline.latest):
            if not self._told_of_power and not 1 / _POWER_FACTOR < light < _POWER_FACTOR:
                self._told_of_power = True
                self._run.warn(
                    f"The laser has {'dimmed' if light < 1 else 'brightened'} to {light:.0%} of "
                    "its power at the start. The pattern is the same, so the answers stand, but "
                    "the powers of different images cannot be compared."
                )

    @property
    def _first_pattern(self) -> Frame:
        return self.baseline.first[0].reading

    def _probe_planes(self, with_other_input: Frame | None = None) -> list[PlaneProbe]:
        """For each plane, the first reference with another frame on that plane alone."""
        own, probes = self._members[0], []
        for plane in range(len(self._model.geometry.beam_path)):
            member = _scrambled(own, [plane]) if plane else own
            image = self._images[0] if plane else self._images[1]
            if plane == 0 and with_other_input is not None:
                pattern = with_other_input
            else:
                pattern, _ = self._deployment.read_pattern(
                    member, image, self._exposures_s[0], one_frame=True
                )
            probes.append(PlaneProbe(member.model, image, pattern))
        return probes

    def _differences(self, pattern: Frame, probes: list[PlaneProbe]) -> dict[int, float]:
        changes = (self.change(probe.pattern, pattern)[0] * self.tolerance for probe in probes)
        return dict(enumerate(changes))

    def _is_darkness_stale(self, pattern: Frame) -> bool:
        """Room light that came on after the dark frames would be part of both references."""
        least = self.tolerance / 2 * self._area.level(pattern)
        # Without a shutter, it takes a person. So first see whether any of the view is dark.
        twin = self._model.calibration.twin
        haze = 0 if twin is None else twin.haze[:, 1].sum() * pattern.mean()
        if self._bench.shutter is None and -least < np.percentile(pattern, 1) < least + haze:
            return False
        darkness = self._deployment.read_darkness(self._exposures_s[0])
        return bool(np.abs(self._area.cut(darkness)).mean() > least)

    def _moved_since_run_began(self) -> BenchFault | None:
        """A resumed run adds to rows that were measured on the bench as it was then."""
        if (row := self._run.earlier(ReferencePattern).get((0,))) is None:
            return None
        then, now = row["pattern"], self._first_pattern
        if not self.baseline.has_drifted(now, then):
            return None
        sentences = [
            "The bench is not as it was when this run began, so new rows cannot join the old ones."
        ]
        if movement := self._search.between(then, now, self._first_probes):
            sentences.append(str(movement.fault()))
        sentences.append("If it cannot be put back, start again with `labctl runs repeat`.")
        return BenchFault(" ".join(sentences))

    def _moved_since_alignment(self) -> BenchFault | None:
        """The references agree with themselves on a bench that was wrong from the start."""
        calibration, mismatch = self._model.calibration, self._search.mismatch(self._first_pattern)
        fitted = calibration.alignment.mismatch
        if "align" in calibration.provenance.steps:
            movement = self._search.since_alignment(self._first_pattern, self._first_probes)
            if movement is not None:
                # One frame of a shaking picture can look like a movement, but a mean does not.
                mean = np.mean([self.read(0) for _ in range(_SECOND_LOOKS)], axis=0)
                movement = self._search.since_alignment(mean, self._first_probes)
            if movement is not None:
                fault = movement.fault(" since the alignment")
                if movement.size_px >= _MOVED_PX or (
                    fitted is not None and movement.part != CAMERA
                ):
                    return fault
                self._run.warn(str(fault))
            if fitted is not None and mismatch > (1 + fitted) / 2:
                return BenchMoved(
                    "The camera sees nothing like the pattern that the model predicts, so "
                    "something has moved since the alignment.",
                    small=False,
                )
        if mismatch > _POOR_MISMATCH:
            self._run.warn(
                f"The camera's pattern has a correlation of only {1 - mismatch:.2f} with the "
                "model's, so expect the bench to answer differently. `labctl calibrate align` and "
                "`fit` bring a model and its bench together."
            )
        return None


def _two_inputs(model: Classifier) -> list[Inputs]:
    """Bright blocks, of which the two share none. They are like no image that is measured."""
    ranks = np.random.default_rng(0).permutation(_BLOCKS**2) / _BLOCKS**2
    side_px = model.geometry.input_px
    ranks = _enlarged(ranks.reshape(_BLOCKS, _BLOCKS), side_px)
    images = [ranks < _LIT_SHARE, ranks >= 1 - _LIT_SHARE]
    return [one if model.input_mode == "binary" else one * np.uint8(255) for one in images]


def _scrambled(member: WindowedModel, planes: Collection[int]) -> WindowedModel:
    """With random blocks on those planes, in the two grey levels that differ most."""
    model: Model = member.model
    levels = model.levels.copy()
    for plane in planes:
        fields = model.calibration.responses[plane].transmission
        apart = np.abs(fields[:, None] - fields)
        greys = np.unravel_index(apart.argmax(), apart.shape) if apart.any() else (0, 255)
        blocks = np.random.default_rng(plane).permutation(np.resize(greys, _PROBE_BLOCKS**2))
        blocks = blocks.reshape(_PROBE_BLOCKS, _PROBE_BLOCKS)
        levels[plane - 1] = _enlarged(blocks, levels.shape[1])
    return WindowedModel(replace(model, levels=levels), member.window)


def _enlarged(blocks: NDArray[np.generic], side_px: int) -> NDArray[np.float64]:
    which = np.arange(side_px) * len(blocks) // side_px
    return blocks[np.ix_(which, which)].astype(float)
