"""The bench paper's study: for each of its tasks, train and attack; then write one report."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from calibration import CalibrationInputs, blank_calibration, calibrate
from calibration.steps import ALIGNED_STEPS, steps_for
from labctl.attacks import Attack, attack
from labctl.attacks.study.comparison import NetworkComparison, compare_networks
from labctl.attacks.study.ledger import Ledger
from labctl.attacks.study.tasks import FASHION, MNIST, TASKS, Task
from labctl.bench import Bench, build_bench, simulated_config
from labctl.core.integrity import digest
from labctl.data import Dataset, load_dataset
from labctl.models.calibration import Calibration
from labctl.models.model import Model
from labctl.runs import Record
from labctl.training import Training, TrainingSettings, train
from labctl.workflows.bench_use import config_of, place_of, using_bench
from labctl.workflows.inputs import check_data
from labctl.workflows.lab import Figures, Lab, measure, workflow
from labctl.workflows.records.report import write_report
from labctl.workflows.specs.reports import RunStudy

_REMARKS = (
    "Nothing here is tuned to match the paper. Its masks, curves and loss are not ours, and it "
    "gives no count of flips.",
    "Without a budget, C-FGSM lights about half of the background. Compare its accuracy with the "
    "random control's, which lights as many pixels.",
    "The literal rule flips where the gradient's real part is positive, as the paper's words have "
    "it. Lighting a pixel takes its value from near 0 to near −1, so to first order "
    "that rule helps the classifier.",
)


@workflow
def run_study(spec: RunStudy, lab: Lab) -> Figures:
    """Write the `report`, and give a row of accuracies for each of the `tasks`."""
    config = config_of(spec.bench) if spec.bench else simulated_config("ideal", spec.seed)
    build_bench(config)  # This checks every key, and touches nothing.
    known = None if spec.curves is None else Calibration.load(spec.curves)
    sources, size_px = {MNIST: spec.mnist, FASHION: spec.fashion}, config.geometry.input_px
    data = {t: load_dataset(sources[t.data], t.labels.split(","), size_px) for t in TASKS}
    for one in data.values():
        check_data(lab, one.training, one.test, size_px, "binary")
    # What a resumed study must share with the one that began.
    choices = spec.model_dump(include={"limit", "bench_limit", "digital_steps", "seed"}) | {
        "bench": config.name,
        "curves": known and known.identity,
        "geometry": (known or config).geometry.model_dump(mode="json"),
        "data": digest(
            *(split.pixels for one in data.values() for split in (one.training, one.test))
        ),
    }
    ledger, own = Ledger(spec.out, choices), spec.out / "bench.calibration"
    known = known or (Calibration.load(own) if own.exists() else None)
    lab.runner.records = spec.out / "runs"
    with using_bench(lab, spec.bench or config, known, spec.check_drift) as bench:
        ledger.save()
        if known is None:
            steps = steps_for(bench.config) if spec.bench else ALIGNED_STEPS
            start = CalibrationInputs(blank_calibration(bench), seed=spec.seed)
            calibrate(bench, start, lab.runner, steps).save(own)
        study = _Study(spec, lab, bench, known or Calibration.load(own), ledger)
        rows = [study.take(task, dataset) for task, dataset in data.items()]
    place, report = place_of(bench), spec.out / "report.html"
    headline = {
        "Bench": config.name,
        "Test images in the model": f"the first {spec.limit}",
        f"Test images on the {place}": f"the first {spec.bench_limit}",
    }
    table = [row_in_words(row, place) for row in rows]
    write_report(report, list(study.titles), headline, study.titles, (), table, _REMARKS)
    return {"tasks": rows, "measured_in": place, "report": report}


class _Study:
    def __init__(
        self, spec: RunStudy, lab: Lab, bench: Bench, calibration: Calibration, ledger: Ledger
    ) -> None:
        self._spec, self._lab, self._bench = spec, lab, bench
        self._calibration, self._ledger = calibration, ledger
        # The records that the report shows.
        self.titles: dict[Path, str] = {}

    def take(self, task: Task, dataset: Dataset) -> dict[str, Any]:
        study, lab, model = self._spec, self._lab, self._model(task, dataset)

        def run(title: str, routine: Callable[..., Any], bench: Bench | None, job: Any) -> Record:
            name = f"{task.name}: {title}"
            record = self._ledger.once(
                name, lab.runner, lambda: measure(lab, routine, bench, job, name)
            )
            if task.compared or bench is not None:
                self.titles[record.path] = name
            return record

        usual = Attack(model, dataset.test[: study.limit], seed=study.seed)
        few = replace(usual, images=dataset.test[: study.bench_limit])
        in_model = run("C-FGSM in the model", attack, None, usual).detail
        on_bench = run("C-FGSM on the bench", attack, self._bench, few).detail
        literal = run("the literal rule", attack, None, replace(usual, method="cfgsm-literal"))
        if task.compared:
            choices = (dataset.training, study.digital_steps, study.seed)
            comparison = NetworkComparison(model, usual.images, *choices)
            run("beside an MLP and a CNN", compare_networks, None, comparison)

        row: dict[str, Any] = {"task": task.name}
        row |= {"paper_clean_accuracy": task.paper_clean}
        row |= {"paper_attacked_accuracy": task.paper_attacked}
        for place, found in (("model", in_model), ("bench", on_bench)):
            for condition in ("clean", "attacked", "random_control"):
                row[f"{place}_{condition}_accuracy"] = found[condition][place]["accuracy"]
        row["literal_rule_accuracy"] = literal.detail["attacked"]["model"]["accuracy"]
        return row | {"mean_flips": in_model["mean_flips"]}

    def _model(self, task: Task, dataset: Dataset) -> Model:
        if not (path := self._spec.out / f"{task.stem}.model").exists():
            job = Training(
                dataset.training, self._calibration, TrainingSettings(seed=self._spec.seed)
            )
            self._lab.runner.run(train, None, job).save(path)
        return Model.load(path)


def row_in_words(row: dict[str, Any], place: str) -> dict[str, str]:
    def change(where: str, digits: int) -> str:
        before, after = (100 * row[f"{where}_{name}_accuracy"] for name in ("clean", "attacked"))
        return f"{before:.{digits}f} → {after:.{digits}f} %"

    return {
        "Task": row["task"],
        "Paper": change("paper", 0),
        "Model": change("model", 1),
        place.capitalize(): change("bench", 0),
        "Flips": f"{row['mean_flips']:.0f}",
        "Random control, model": f"{100 * row['model_random_control_accuracy']:.1f} %",
        "Literal rule, model": f"{100 * row['literal_rule_accuracy']:.1f} %",
    }
