"""The commands that take a model: `deploy`, `evaluate`, `attack` and `export`."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Option, Typer

from labctl.bench import open_bench
from labctl.cli import options
from labctl.cli.terminal import print_result, running
from labctl.errors import Cancelled

if TYPE_CHECKING:
    from labctl.calibrations import Calibration
    from labctl.data import LabelledImages
    from labctl.model import Model

ResultT = TypeVar("ResultT")


def register(app: Typer) -> None:
    for command in (deploy, evaluate, attack, export):
        app.command()(command)


def deploy(
    model: options.ModelFile,
    bench: options.BenchFile,
    check: options.Check = True,
    records: options.Records = options.DEFAULT_RECORDS,
) -> None:
    """Show a model's masks on the SLMs, and hold them until Ctrl-C."""
    from labctl.experiments import deployment
    from labctl.model import Model

    loaded = Model.load(model)
    with suppress(Cancelled):  # It is how this command is meant to end.
        _run(deployment.deploy, loaded, loaded.calibration, bench, check, records)


def evaluate(
    model: options.ModelFile,
    data: options.ModelData = None,
    bench: options.OptionalBenchFile = None,
    limit: options.Limit = None,
    report: options.Report = None,
    check: options.Check = True,
    records: options.Records = options.DEFAULT_RECORDS,
    as_json: options.Json = False,
) -> None:
    """Classify the test images, in the model or on a bench."""
    from labctl.experiments import classification

    params = classification.Evaluation(*_model_and_test_images(model, data, limit))
    found, context = _run(
        classification.evaluate, params, params.model.calibration, bench, check, records, report
    )
    result = {
        "accuracy": found.accuracy,
        "model_accuracy": found.model.accuracy,
        "images": len(params.images),
        "labels": list(params.model.labels),
        "confusion": (found.bench or found.model).confusion.tolist(),
    }
    print_result(result | context, as_json)


def attack(
    model: options.ModelFile,
    data: options.ModelData = None,
    method: Annotated[str, Option(help="The attack: cfgsm.")] = "cfgsm",
    budget: Annotated[int | None, Option(help="The most pixels to flip in an image.")] = None,
    bench: options.OptionalBenchFile = None,
    limit: options.Limit = None,
    seed: options.Seed = 0,
    report: options.Report = None,
    check: options.Check = True,
    records: options.Records = options.DEFAULT_RECORDS,
    as_json: options.Json = False,
) -> None:
    """Attack the test images, beside a control with as many random flips."""
    from labctl import attacks

    params = attacks.Attack(*_model_and_test_images(model, data, limit), method, budget, seed)
    found, context = _run(
        attacks.attack, params, params.model.calibration, bench, check, records, report
    )
    result = {
        "clean_accuracy": found.clean.accuracy,
        "attacked_accuracy": found.attacked.accuracy,
        "random_control_accuracy": found.random_control.accuracy,
        "mean_flips": found.mean_flips,
        "images": len(params.images),
    }
    print_result(result | context, as_json)


def export(
    model: options.ModelFile,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")],
    as_json: options.Json = False,
) -> None:
    """Write the masks as whole-panel PNGs, and the detectors as layout.json."""
    from labctl.experiments.export import export_model
    from labctl.model import Model

    print_result({"files": [str(path) for path in export_model(Model.load(model), out)]}, as_json)


def _model_and_test_images(
    model_path: Path, data: Path | None, limit: int | None
) -> tuple["Model", "LabelledImages"]:
    from labctl.model import Model

    model = Model.load(model_path)
    return model, model.dataset(data).test[:limit]


def _run(
    routine: Callable[..., ResultT],
    params: object,
    calibration: "Calibration",
    bench_path: Path | None,
    check: bool,
    records: Path,
    report: Path | None = None,
) -> tuple[ResultT, dict[str, Any]]:
    """The routine's result, and where it was measured and stored."""
    with (
        running(records) as (runner, terminal),
        nullcontext() if bench_path is None else open_bench(bench_path, terminal.ask) as bench,
    ):
        if bench is not None and check and "align" in calibration.provenance.steps:
            from calibration.drift import check_drift
            from calibration.sweeps import Calibrating

            runner.run(check_drift, bench, Calibrating(calibration))
        found = runner.run(routine, bench, params)
        place = "model" if bench is None else f"{bench.nature} bench"
    if report is not None:
        from labctl.reports import write_report

        write_report(report, runner.written, {"Measured in": f"the {place}"})
    return found, {"measured_in": place, "record": runner.written[-1]}
