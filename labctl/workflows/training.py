"""Training a model, and tuning it on the bench."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from labctl import training
from labctl.bench import BenchConfig, build_bench
from labctl.core.errors import InputError
from labctl.core.options.training import TrainingSettings
from labctl.data import load_dataset
from labctl.devices import Camera, CameraSpec
from labctl.measurement.classification import Evaluation, evaluate
from labctl.models.calibration import Calibration
from labctl.models.model import Model
from labctl.workflows.bench_use import config_of
from labctl.workflows.classifying import readout_figures
from labctl.workflows.importing import tell_how_read
from labctl.workflows.inputs import check_data
from labctl.workflows.lab import Figures, Lab, display_of, workflow
from labctl.workflows.specs.base import BenchSource, part_of
from labctl.workflows.specs.models import Train


@workflow
def train(spec: Train, lab: Lab) -> Figures:
    """Write the `model`, and give its `validation_accuracy`, and `test_accuracy` on `images`.

    With a read-out, also give `readout_multiply_adds` and `untrained_optics_accuracy`.
    """
    started_s = time.perf_counter()
    start = None if spec.start is None else Model.load(spec.start)
    calibration = calibration_for(spec.curves, spec.geometry, lab)
    dataset = load_dataset(spec.data, spec.labels, size_px := calibration.geometry.input_px)
    check_data(lab, dataset.training, dataset.test, size_px, spec.input_mode)
    params = training.Training(
        dataset.training,
        calibration,
        part_of(spec, TrainingSettings),
        stop_early=lab.stop_early,
        start=start,
        checkpoint=spec.checkpoint,
    )
    model = lab.runner.run(training.train, None, params)
    model = replace(model, name=spec.name)
    model.save(spec.out)
    tested = lab.runner.run(evaluate, None, Evaluation(model, dataset.test))
    return {
        "test_accuracy": tested.accuracy,
        "validation_accuracy": model.history["validation_accuracy"],
        **readout_figures(model, dataset.test),
        "images": len(dataset.test),
        "seconds": time.perf_counter() - started_s,
        "model": spec.out,
    }


def calibration_for(curves: Path, bench: BenchSource | None, lab: Lab) -> Calibration:
    """The curves, with that bench's geometry and camera if one is named."""
    calibration = Calibration.load(curves)
    tell_how_read(curves, lab)
    if bench is None:
        return calibration
    config = config_of(bench)
    geometry, camera = config.geometry, _stated_camera(config)
    if calibration.provenance.bench is not None:
        calibration.check_fits(geometry)
        if camera is not None:
            calibration.check_camera(camera)
    fitted = calibration.for_geometry(geometry)
    if camera is not None:
        fitted = fitted.for_camera(camera)
    if lost := [
        step for step in calibration.provenance.steps if step not in fitted.provenance.steps
    ]:
        display_of(lab).warn(
            f"The bench file's geometry has changed since `{'`, `'.join(lost)}`, so the model may "
            "agree less well with the bench. Take those calibration steps again."
        )
    return fitted


def _stated_camera(config: BenchConfig) -> CameraSpec | None:
    """The bench's camera, if its driver knows it without opening it."""
    with suppress(InputError):  # A bench that is only planned may name drivers not yet installed.
        if (spec := build_bench(config).camera.spec) is not Camera.spec:
            return spec
    return None
