"""`labctl attack`."""

from typing import Annotated

from typer import Option, Typer

from labctl.cli import options
from labctl.cli.model_runs import model_and_test_images, run_on
from labctl.cli.terminal import print_result


def register(app: Typer) -> None:
    app.command()(attack)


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

    params = attacks.Attack(*model_and_test_images(model, data, limit), method, budget, seed)
    found, context = run_on(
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
