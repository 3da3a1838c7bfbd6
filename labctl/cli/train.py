"""`labctl train`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from labctl import files
from labctl.cli import options
from labctl.cli.terminal import print_result, running


def register(app: Typer) -> None:
    app.command()(train)


def train(
    curves: Annotated[
        Path, Option(metavar="FILE", help="A calibration, or a table of grey,amplitude,phase_rad.")
    ],
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    data: options.Data = None,
    labels: options.Labels = "1,2,7",
    method: Annotated[str, Option(help="fast, or gumbel for the paper's Gumbel-Softmax.")] = "fast",
    propagator: Annotated[
        str, Option(help="aperture, or the paper's convolutional or spectral.")
    ] = "aperture",
    basis_steps: Annotated[
        int | None, Option(help="Steps on principal components: 45, or 150 for gumbel.")
    ] = None,
    components: Annotated[int, Option(help="How many principal components.")] = 32,
    exact_steps: Annotated[int | None, Option(help="Exact steps after those: 6.")] = None,
    batch: Annotated[int, Option(help="Images in each exact step.")] = 48,
    learning_rate: Annotated[float | None, Option(help="Adam's peak rate: 0.5.")] = None,
    jitter_px: Annotated[
        float | None, Option(help="Shake the panels by this rms: the alignment's uncertainty.")
    ] = None,
    seed: options.Seed = 0,
    records: options.Records = options.DEFAULT_RECORDS,
    as_json: options.Json = False,
) -> None:
    """Train grey levels for SLM1–3 on measured curves, then test them in the model."""
    started_s = time.perf_counter()
    from labctl import training
    from labctl.calibrations import Calibration
    from labctl.data import load_dataset
    from labctl.experiments.classification import Evaluation, evaluate

    choices = {
        "method": method,
        "propagator": propagator,
        "basis_steps": basis_steps,
        "components": components,
        "exact_steps": exact_steps,
        "batch": batch,
        "learning_rate": learning_rate,
        "jitter_px": jitter_px,
        "seed": seed,
    }
    settings = training.TrainingSettings.parse(choices, "The training options")
    files.check_output_file(out, replaces="model")
    calibration = Calibration.load(curves)
    dataset = load_dataset(data, labels.split(","), calibration.geometry.input_px)
    params = training.Training(dataset.training, calibration, settings)
    with running(records) as (runner, _):
        model = runner.run(training.train, None, params)
        model.save(out)
        tested = runner.run(evaluate, None, Evaluation(model, dataset.test))
    result = {
        "test_accuracy": tested.accuracy,
        "validation_accuracy": model.history["validation_accuracy"],
        "images": len(dataset.test),
        "seconds": time.perf_counter() - started_s,
        "model": out,
    }
    print_result(result, as_json)
