"""The demo: from a cold simulated bench to an attacked classifier, and one report."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from calibration import blank_calibration, calibrate
from calibration.steps import ALIGNED_STEPS
from calibration.twin import TwinInputs
from labctl.attacks import Attack, AttackResult, attack
from labctl.bench import Bench, build_bench
from labctl.data import Dataset, LabelledImages, load_dataset
from labctl.data.sampling import fair_sample
from labctl.measurement.classification import Evaluation, evaluate
from labctl.models.model import Model
from labctl.models.scores import Comparison
from labctl.reports.experiment_figures import corrections
from labctl.runs import Runner
from labctl.training import Training, TrainingSettings, train
from labctl.workflows.bench_use import place_of, using_bench
from labctl.workflows.input_checks import check_data
from labctl.workflows.jobs.demo import DemoRun, RunDemo
from labctl.workflows.lab import Lab
from labctl.workflows.records.report import write_report

_IMAGES_IF_ALIGNED, _IMAGES = 200, 500
# Test images for each comparison along the way, and for the attack at the end of them.
_STAGE_IMAGES = 80
# The second attack has fewer images, and may flip this share of the pixels.
_SMALL_ATTACK_IMAGES, _SMALL_SHARE = 30, 0.02
# Masks that only show what a correction is worth are trained briefly.
_BRIEFLY = {"basis_steps": 10, "components": 24}
# It takes the path of `labctl prepare`, with fewer frames.
_TWIN_FRAMES = 96


def run_demo(spec: RunDemo, lab: Lab) -> DemoRun:
    """The work of `RunDemo`."""
    started_s, runner, config = time.perf_counter(), lab.runner, spec.bench_config()
    build_bench(config)  # This checks every key, and touches nothing.
    dataset = load_dataset(spec.data, spec.labels, config.geometry.input_px)
    dataset = check_data(lab, dataset, config.geometry.input_px, "binary")
    runner.records, first = spec.out, len(runner.written)
    with using_bench(lab, spec.bench or config) as bench:
        job = _Demo(spec, dataset, bench, runner)
        aligned = spec.bench is None and spec.preset == "ideal"
        final, attacked = job.on_an_aligned_bench() if aligned else job.with_corrections()
    place, images = place_of(bench), len(final.model.classes)
    small, small_attack = job.small_budget, job.small_attack
    attacked_images = len(attacked.clean.model.classes)
    headline = {
        "Bench": config.name,
        "Labels": ", ".join(dataset.test.labels),
        f"Accuracy in the model, {images} test images": f"{final.model.accuracy:.1%}",
        f"Accuracy on the {place}, the same images": f"{final.accuracy:.1%}",
        f"Under C-FGSM, {attacked_images} images": f"{attacked.attacked.accuracy:.1%}",
        "Pixels flipped in an image, on average": f"{attacked.mean_flips:.0f}",
        "With as many flips at random": f"{attacked.random_control.accuracy:.1%}",
        f"Under the greedy attack with {small} flips, {len(small_attack.clean.model.classes)} "
        "images": f"{small_attack.attacked.accuracy:.1%}",
        f"With {small} flips at random": f"{small_attack.random_control.accuracy:.1%}",
    }
    summary = [corrections(job.stages)] if job.stages else []
    records = [one for one in runner.written[first:] if one not in job.only_in_summary]
    write_report(spec.out / "report.html", records, headline, job.titles, summary)
    return DemoRun(
        model_accuracy=final.model.accuracy,
        bench_accuracy=final.accuracy,
        images=images,
        attacked_bench_accuracy=attacked.attacked.accuracy,
        random_control_bench_accuracy=attacked.random_control.accuracy,
        mean_flips=attacked.mean_flips,
        attacked_images=attacked_images,
        small_budget=small,
        small_budget_bench_accuracy=small_attack.attacked.accuracy,
        small_budget_control_accuracy=small_attack.random_control.accuracy,
        stages={name: stage.accuracy for name, stage in job.stages.items()},
        measured_in=place,
        seconds=time.perf_counter() - started_s,
        calibration=job.stem.with_suffix(".calibration"),
        model=job.stem.with_suffix(".model"),
        report=spec.out / "report.html",
    )


class _Demo:
    small_attack: AttackResult

    def __init__(self, spec: RunDemo, dataset: Dataset, bench: Bench, runner: Runner) -> None:
        self._spec, self._dataset, self._bench, self._runner = spec, dataset, bench, runner
        self._calibration = blank_calibration(bench)
        # Dated, so that a second demo in the same folder overwrites neither file.
        self.stem = spec.out / time.strftime("%Y%m%d-%H%M%S")
        self.stages: dict[str, Comparison] = {}
        self.titles: dict[Path, str] = {}
        # The records of models that only show what a correction is worth.
        self.only_in_summary: list[Path] = []
        self.small_budget = max(round(_SMALL_SHARE * bench.geometry.input_px**2), 1)

    def on_an_aligned_bench(self) -> tuple[Comparison, AttackResult]:
        self._calibrate(ALIGNED_STEPS)
        self._calibration.save(self.stem.with_suffix(".calibration"))
        test = self._dataset.test.first(self._spec.limit or _IMAGES_IF_ALIGNED)
        found = self._attack(self._train(), test)
        return found.clean, found

    def with_corrections(self) -> tuple[Comparison, AttackResult]:
        """Test images are only ever reported on: no step depends on a comparison's outcome."""
        test = self._dataset.test.first(self._spec.limit or _IMAGES)
        chosen = fair_sample(test.classes, _STAGE_IMAGES)
        few = test[chosen]
        steps = self._spec.calibration_steps(self._bench.config)
        # The cross-check changes no curve, and would take as long as all the steps before it.
        self._calibrate([one for one in steps[: steps.index("align")] if one != "cross-check"])
        self._try_out("Curves only", few, **_BRIEFLY)
        self._calibrate(["align"])
        self._try_out("Aligned", few, **_BRIEFLY)
        self._calibrate(["fit"])
        self._try_out("Model fitted", few)
        self._calibrate(["twin"])
        model = self._train()
        model.calibration.save(self.stem.with_suffix(".calibration"))
        final = self._runner.run(evaluate, self._bench, Evaluation(model, test))
        self.stages["With the twin"] = final[chosen]
        return final, self._attack(model, few)

    def _calibrate(self, steps: Sequence[str]) -> None:
        params = TwinInputs(self._calibration, seed=self._spec.seed, random_frames=_TWIN_FRAMES)
        self._calibration = calibrate(self._bench, params, self._runner, steps)

    def _train(self, **choices: Any) -> Model:
        settings = TrainingSettings(seed=self._spec.seed, **choices)
        params = Training(self._dataset.training, self._calibration, settings)
        return self._runner.run(train, None, params)

    def _try_out(self, stage: str, test: LabelledImages, **choices: Any) -> None:
        params = Evaluation(self._train(**choices), test)
        self.stages[stage] = self._runner.run(evaluate, self._bench, params)
        self.only_in_summary += self._runner.written[-2:]

    def _attack(self, model: Model, test: LabelledImages) -> AttackResult:
        model.save(self.stem.with_suffix(".model"))
        seed = self._spec.seed
        # C-FGSM flips so many pixels that even random flips look strong. A few show the difference.
        params = Attack(model, test.first(_SMALL_ATTACK_IMAGES), "greedy", self.small_budget, seed)
        self.small_attack = self._runner.run(attack, self._bench, params)
        self.titles[self._runner.written[-1]] = f"Attack with {self.small_budget} flips"
        return self._runner.run(attack, self._bench, Attack(model, test, seed=seed))
