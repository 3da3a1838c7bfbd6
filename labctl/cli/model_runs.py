"""What the commands that take a model share: its test images, and a run on a bench or off it."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from labctl.bench import open_bench
from labctl.cli.terminal import running

if TYPE_CHECKING:
    from labctl.calibrations import Calibration
    from labctl.data import LabelledImages
    from labctl.model import Model

ResultT = TypeVar("ResultT")


def model_and_test_images(
    model_path: Path, data: Path | None, limit: int | None
) -> tuple["Model", "LabelledImages"]:
    from labctl.model import Model

    model = Model.load(model_path)
    return model, model.dataset(data).test[:limit]


def run_on(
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
