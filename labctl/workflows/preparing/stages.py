"""The stages of `labctl prepare`, in order."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from calibration import CalibrationInputs, blank_calibration, steps
from calibration.drift import check_drift
from calibration.handwork import left_alone, settle_handwork
from calibration.temper import learn_temper
from labctl.bench import Bench, BenchConfig
from labctl.core import files
from labctl.core.errors import Cancelled, InputError, LabctlError
from labctl.core.geometry import Geometry
from labctl.core.options.sampling import GreyLevelSampling
from labctl.core.options.training import TrainingSettings
from labctl.core.text import now_text
from labctl.data import Dataset, load_dataset
from labctl.measurement.classification import Evaluation, evaluate
from labctl.models.calibration import Calibration
from labctl.models.model import Model
from labctl.models.scores import Comparison
from labctl.optics.response import GREYS, Response
from labctl.training import Training, train
from labctl.training.sizes import sized, sized_like
from labctl.workflows.bench_use import config_of, place_of, using_bench
from labctl.workflows.input_checks import check_data, check_inputs
from labctl.workflows.jobs.prepare import Prepare, Prepared
from labctl.workflows.lab import Lab
from labctl.workflows.model_tests import left_out_field
from labctl.workflows.preparing.estimate import frames_for, minutes_for
from labctl.workflows.preparing.progress import Progress
from labctl.workflows.preparing.retouching import has_shades, mended, retouched

_LABELS = ("1", "2", "7")
_TEST_IMAGES, _TEST_IMAGES_AFTER_DRIFT = 200, 30
# The twin corrects the curves, so a coarse sweep does in place.
_COARSE = GreyLevelSampling(levels=24)
_IDEAL = Response(np.ones(GREYS.shape), 2 * np.pi * GREYS / len(GREYS))


def prepare(spec: Prepare, lab: Lab) -> Prepared:
    """The work of `Prepare`."""
    started_s, config = time.perf_counter(), config_of(spec.bench)
    start = None if spec.start is None else Model.load(spec.start)
    geometry = _geometry(spec, lab, config, start)
    dataset = _dataset(spec, lab, geometry.input_px, start)
    progress = Progress(spec, lab, config, geometry, dataset.training)
    job = _Stages(spec, lab, config, dataset, start, progress)
    known = start.calibration if start else None
    with _counting_frames(lab, progress), using_bench(lab, spec.bench, known) as bench:
        progress.time_by(bench.camera.clock)
        # These masks are made for the bench as it is now, so a movement must stop the run.
        bench.allow_drift = False
        with left_alone(bench), _measuring_at(geometry, bench):
            model, found = job.carry_out(bench)
        measured: dict[str, Any] = {
            "model_accuracy": found.model.accuracy,
            "bench_accuracy": found.accuracy,
            "bench_accuracy_interval": found.measured.interval,
            "images": len(found.model.classes),
            **left_out_field(dataset.test),
            "frames": progress.frames,
            "alarms": progress.alarms,
            "bench_seconds": progress.bench_seconds,
            "measured_in": place_of(bench),
        }
        history = model.history | {"prepared": {"at": now_text(), **measured}}
        history.pop("calibration_file", None)  # It would name a file of the progress.
        replace(model, name=spec.name, history=history).save(spec.out)
        if (beside := spec.out.with_suffix(".calibration")) != spec.out:
            files.set_aside(beside)
        beside = files.unused_path(beside)  # Another program may hold the earlier one.
        replace(model.calibration, name=spec.name).save(beside)
        progress.discard()
    seconds = time.perf_counter() - started_s
    return Prepared(**measured, seconds=seconds, model=spec.out, calibration=beside)


class _Stages:
    def __init__(
        self,
        spec: Prepare,
        lab: Lab,
        config: BenchConfig,
        dataset: Dataset,
        start: Model | None,
        progress: Progress,
    ) -> None:
        self._spec, self._lab, self._progress = spec, lab, progress
        usual = _TEST_IMAGES_AFTER_DRIFT if start else _TEST_IMAGES
        self._images, self._test = (
            dataset.training,
            dataset.test.first(spec.validation_images or usual),
        )
        self._start = start
        self._settings = _settings(spec, start)
        self._sampling = GreyLevelSampling() if spec.rearrange else _COARSE
        self._trained = progress.model()
        self._known = progress.calibration() or (
            Calibration.load(spec.curves) if spec.curves else None
        )
        self._order = spec.calibration_steps(config)

    def carry_out(self, bench: Bench) -> tuple[Model, Comparison]:
        """The model, and its test images, which have chosen nothing."""
        lab, progress = self._lab, self._progress
        # Whatever training would refuse, it refuses now, before any frame is taken.
        planned = Calibration.from_response(_IDEAL, bench.geometry).for_camera(bench.camera.spec)
        Training(self._images, self._start.calibration if self._start else planned, self._settings)
        self._say_estimate(bench)
        if (model := self._start or self._trained) is None:
            calibration = self._calibrated(bench)
            job = Training(
                self._images, calibration, self._settings, checkpoint=progress.checkpoint
            )
            model = lab.runner.run(train, None, job)
            if has_shades(model.input_mode):
                model = retouched(model, self._images, self._settings, bench, lab.runner)
            progress.keep_model(model)
        else:
            if self._start is None:
                lab.display.say(f"Going on from the trained model in {progress.folder}.")
            known = self._left_to_itself(
                bench, steps.carried_over(model.calibration, bench, lab.display)
            )
            model = replace(model, calibration=known)
            if self._start or not self._is_steady(bench, known):
                model = mended(model, self._images, self._settings, bench, lab.runner)
        return model, lab.runner.run(evaluate, bench, Evaluation(model, self._test))

    def _say_estimate(self, bench: Bench) -> None:
        model = self._start or self._trained
        known = model.calibration if model else self._known
        mode = self._settings.input_mode
        names = ["follow", "retouch"] if self._start else [] if model else self._steps_left(known)
        if model is None and has_shades(mode):
            names.append("retouch")
        if (temper := known.temper if known else None) is None:
            names.append("temper")
        spec = bench.camera.spec
        frames = frames_for(names, len(self._test), self._sampling, bench.geometry, spec, mode)
        minutes = minutes_for(frames, temper, [slm.spec.settle_s for slm in bench.slms])
        self._lab.display.say(
            f"This takes about {frames} camera frames, which is {minutes:.1f} "
            "minutes on a real bench, and the time for computing besides. Handwork is asked for "
            "first. If it is stopped, the same command goes on from there."
        )

    def _calibrated(self, bench: Bench) -> Calibration:
        display = self._lab.display
        known = steps.carried_over(self._known or blank_calibration(bench), bench, display)

        def taken(names: list[str]) -> Calibration:
            inputs = CalibrationInputs(
                known, self._sampling, self._spec.seed, input_mode=self._settings.input_mode
            )
            keep = self._progress.keep_calibration
            return steps.calibrate(bench, inputs, self._lab.runner, names, keep)

        names = self._steps_left(known)
        if skipped := [name for name in self._order if name not in names]:
            display.say(f"Finished already, and not measured again: {', '.join(skipped)}.")
        known = taken([name for name in names if name not in steps.HANDS_OFF_STEPS])
        known = self._left_to_itself(bench, known)
        if "align" not in names and not self._is_steady(bench, known):
            names = self._order[self._order.index("align") :]
        return taken([name for name in names if name in steps.HANDS_OFF_STEPS])

    def _steps_left(self, known: Calibration | None) -> list[str]:
        done = set(known.provenance.steps) if known else set()
        if known and (known.provenance.bench is None or "phase" in done):
            done |= {"in-place"}  # It has curves, from a table or from the slits.
        return [] if set(self._order) <= done else steps.steps_left(done, self._order)

    def _left_to_itself(self, bench: Bench, calibration: Calibration) -> Calibration:
        """Have all the handwork done. That needs the bench's temper, which the result has."""
        if calibration.temper is None:
            calibration = self._lab.runner.run(learn_temper, bench, CalibrationInputs(calibration))
        self._lab.runner.run(settle_handwork, bench, CalibrationInputs(calibration))
        return calibration

    def _is_steady(self, bench: Bench, calibration: Calibration) -> bool:
        return self._lab.runner.run(check_drift, bench, CalibrationInputs(calibration)).steady


def _geometry(spec: Prepare, lab: Lab, config: BenchConfig, start: Model | None) -> Geometry:
    """The bench's, with the sizes of the model that is to be made."""
    if start is None:
        sizes = len(spec.labels or _LABELS), spec.input_px, spec.window_px
        return sized(config.geometry, *sizes, say=lab.display.say, effort=spec.effort)
    if spec.input_px or spec.window_px:
        raise InputError("--from keeps the model's sizes. Leave out --input-px and --window-px.")
    return sized_like(config.geometry, start.geometry)


@contextmanager
def _measuring_at(geometry: Geometry, bench: Bench) -> Iterator[None]:
    """Only the part of each panel that the model will use is calibrated, which saves time."""
    before, bench.geometry = bench.geometry, geometry
    try:
        yield
    finally:
        bench.geometry = before


def _dataset(spec: Prepare, lab: Lab, size_px: int, start: Model | None) -> Dataset:
    mode = _settings(spec, start).input_mode
    if start is None:
        dataset = load_dataset(spec.data, spec.labels or _LABELS, size_px)
        return check_data(lab, dataset, size_px, mode)
    if spec.curves or spec.rearrange or spec.labels not in ((), start.labels):
        raise InputError(
            "--from keeps the model's own curves and labels. Leave out --curves, --rearrange and "
            "--labels, or prepare a new model without --from."
        )
    if "align" not in start.calibration.provenance.steps:
        raise InputError(
            f"{spec.start} was not trained on an aligned calibration, so there is no drift to "
            "follow. Run `labctl prepare` without --from."
        )
    dataset = start.dataset(spec.data).apart()
    check_inputs(lab, dataset.training, start, dataset.test)
    return dataset


def _settings(spec: Prepare, start: Model | None) -> TrainingSettings:
    """After a drift, the model keeps its recipe, and by default the effort of its training."""
    settings = spec.training_settings(start)
    if start is None:
        # With more than three labels, validation images favour warps even in a quick training.
        many = len(spec.labels or _LABELS) > 3
        return settings.replace(warp=1) if settings.warp is None and many else settings
    earlier = start.history.get("settings", {})
    return settings.replace(
        components=settings.components or earlier.get("components"),
        warp=earlier.get("warp") if settings.warp is None else settings.warp,
        effort="full" if earlier.get("effort") == "full" else settings.effort,
    )


@contextmanager
def _counting_frames(lab: Lab, progress: Progress) -> Iterator[None]:
    before = lab.runner.sinks
    lab.runner.sinks = [*before, progress]
    try:
        yield
    except (LabctlError, Cancelled):
        progress.keep_count()
        raise
    finally:
        lab.runner.sinks = before
