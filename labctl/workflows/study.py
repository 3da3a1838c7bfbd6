"""The bench paper's study: for each of its tasks, train and attack; then write one report."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from calibration import CalibrationInputs, blank_calibration, calibrate
from labctl.attacks import Attack, attack
from labctl.attacks.study.comparison import NetworkComparison, compare_networks
from labctl.attacks.study.tasks import FASHION, MNIST, TASKS, Task
from labctl.bench import Bench, build_bench, simulated_config
from labctl.core import files
from labctl.core.fingerprints import fingerprint
from labctl.core.integrity import digest
from labctl.core.text import slug
from labctl.data import Dataset, load_dataset
from labctl.models.calibration import Calibration
from labctl.models.model import Model
from labctl.runs import Record
from labctl.runs.work import WorkFolder
from labctl.training import Training, TrainingSettings, train
from labctl.workflows.bench_use import config_of, identity_of, place_of, using_bench
from labctl.workflows.input_checks import check_data
from labctl.workflows.jobs.study import RunStudy, Studied, TaskStudied
from labctl.workflows.lab import Lab
from labctl.workflows.records.report import write_report

_REMARKS = (
    "Nothing here is tuned to match the paper. Its masks, curves and loss are not ours, and it "
    "gives no count of flips.",
    "Without a budget, C-FGSM lights about half of the background. Compare its accuracy with the "
    "random control's, which lights as many pixels.",
    "The literal rule flips where the gradient's real part is positive, as the paper's words have "
    "it. Lighting a pixel takes its value from near 0 to near −1, so to first order "
    "that rule helps the classifier.",
)


def run_study(spec: RunStudy, lab: Lab) -> Studied:
    """The work of `RunStudy`."""
    config = config_of(spec.bench) if spec.bench else simulated_config("ideal", spec.seed)
    build_bench(config)  # This checks every key, and touches nothing.
    known = None if spec.curves is None else Calibration.load(spec.curves)
    sources, size_px = {MNIST: spec.mnist, FASHION: spec.fashion}, config.geometry.input_px
    loaded = {t: load_dataset(sources[t.data], t.labels.split(","), size_px) for t in TASKS}
    data = {task: check_data(lab, one, size_px, "binary") for task, one in loaded.items()}
    work, lab.runner.records = WorkFolder(spec.out, lab.display.say), spec.out / "runs"
    own = work.part("calibration", {"bench": identity_of(config), "seed": spec.seed})
    if known is None and (kept := own.kept()):
        known = Calibration.load(kept.files[0])
    with using_bench(lab, spec.bench or config, known, spec.check_drift) as bench:
        if known is None:
            start = CalibrationInputs(blank_calibration(bench), seed=spec.seed)
            measured = calibrate(bench, start, lab.runner, spec.calibration_steps(config))
            files.set_aside(path := spec.out / "bench.calibration")
            measured.save(path := files.unused_path(path))  # The earlier one may be held.
            own.keep([path])
            known = Calibration.load(path)
        study = _Study(spec, lab, bench, known, work)
        rows = [study.take(task, dataset) for task, dataset in data.items()]
    place, report = place_of(bench), spec.out / "report.html"
    headline = {
        "Bench": config.name,
        "Test images in the model": f"up to {spec.limit}",
        f"Test images on the {place}": f"up to {spec.bench_limit}",
    }
    table = [row.brief(place) for row in rows]
    write_report(report, list(study.titles), headline, study.titles, (), table, _REMARKS)
    return Studied(tasks=rows, measured_in=place, report=report)


class _Study:
    def __init__(
        self, spec: RunStudy, lab: Lab, bench: Bench, calibration: Calibration, work: WorkFolder
    ) -> None:
        self._spec, self._lab, self._bench = spec, lab, bench
        self._calibration, self._work = calibration, work
        # The records that the report shows.
        self.titles: dict[Path, str] = {}

    def take(self, task: Task, dataset: Dataset) -> TaskStudied:
        study, lab, model_file = self._spec, self._lab, self._trained(task, dataset)
        model = Model.load(model_file)

        def run(title: str, routine: Callable[..., Any], bench: Bench | None, job: Any) -> Record:
            name = f"{task.name}: {title}"
            made_from = {
                "model": fingerprint(model_file),
                "limit": len(job.images),
                "digital_steps": study.digital_steps if routine is compare_networks else None,
                "images": _content_of(dataset),
                "bench": bench and identity_of(bench.config),
            }
            part = self._work.part(slug(f"{task.stem} {title}"), made_from)
            if kept := part.kept():
                record = Record(kept.files[0])
            else:
                lab.measure(routine, bench, job, name)
                record = Record(lab.runner.written[-1])
                part.keep([record.path])
            if task.compared or bench is not None:
                self.titles[record.path] = name
            return record

        usual = Attack(model, dataset.test.first(study.limit), seed=study.seed)
        few = replace(usual, images=dataset.test.first(study.bench_limit))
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
        return TaskStudied(**row, mean_flips=in_model["mean_flips"])

    def _trained(self, task: Task, dataset: Dataset) -> Path:
        settings = TrainingSettings(seed=self._spec.seed)
        made_from = settings.model_dump() | {
            "calibration": self._calibration.identity,
            "geometry": self._calibration.geometry,
            "images": _content_of(dataset),
        }
        part = self._work.part(task.stem, made_from)
        if kept := part.kept():
            return kept.files[0]
        model = self._lab.runner.run(
            train, None, Training(dataset.training, self._calibration, settings)
        )
        model.save(path := self._spec.out / f"{task.stem}.model")
        part.keep([path])
        return path


def _content_of(dataset: Dataset) -> str:
    splits = (dataset.training, dataset.test)
    return digest(*(array for split in splits for array in (split.pixels, split.classes)))
