"""For every job, a command line. Whoever adds a job adds its line here."""

import contextlib
import shlex

from typer.main import get_command

from labctl import workflows as w
from labctl.cli.app import build_app
from labctl.workflows.job import all_jobs

JOBS = {name: one for name, one in all_jobs().items() if one.__module__.startswith("labctl.")}
LINES = {
    w.RunDemo: "demo --headless --preset ideal --labels 0,1",
    w.ListDevices: "devices",
    w.SetUpBench: "init --out {out}",
    w.RunDoctor: "doctor --bench {bench}",
    w.Calibrate: "calibrate all --bench {bench} --from {curves} --out {out} --no-angles",
    w.CheckDrift: "calibrate check {curves} --bench {bench}",
    w.MeasureOffsets: "calibrate offsets --bench {bench}",
    w.FitFringes: "calibrate fit-fringes frames --signal 0:20 --out {out}",
    w.ImportCurves: "calibrate import a.csv b.csv --columns grey,amplitude --unwrapped --out {out}",
    w.ShowInputs: "inputs --geometry {bench} --out {out}",
    w.Prepare: "prepare --bench {bench} --labels 1,2,7 --out {out}",
    w.Train: "train --curves {curves} --geometry {bench} --out {out}",
    w.Deploy: "deploy {model} --bench {bench}",
    w.Evaluate: "evaluate {model} --bench {bench} --limit 100",
    w.ExportModel: "export {model} --out {out}",
    w.ImportMasks: "import 1.png 2.png --layout layout.json --curves {curves} --out {out}",
    w.AttackModel: "attack {model} --bench {bench} --limit 30 --budget 0 --method cfgsm",
    w.MeasureRobustness: "robustness {model} --bench {bench} --limit 30 --method cfgsm "
    "--budgets 0,200,400,600,800",
    w.ReplayAttack: "replay {record} --bench {bench}",
    w.Certify: "certify {model} --bench {bench} --limit 30 --budget 0",
    w.Defend: "defend {model} --out {out}",
    w.RunStudy: "study --out {out}",
    w.WritePoolFile: "ensemble init --out {out}",
    w.TrainPool: "ensemble train desktop --out {out}",
    w.PruneEnsemble: "ensemble prune {pool} --out {out}",
    w.TuneEnsemble: "ensemble tune {ensemble} --out {out}",
    w.EvaluateEnsemble: "ensemble evaluate {ensemble} --bench {bench} --limit 50",
    w.RunSweep: "sweep train --curves {curves} --vary seed=0,1 --out {out}",
    w.RunQueue: "queue run",
    w.Compare: "compare {model} {model} --out {out}",
    w.ExportRecord: "runs export {record} --out {out}",
}
_PATHS = ("out", "bench", "curves", "model", "record", "pool", "ensemble")


class Built(BaseException):
    """Carries a spec out of whatever was about to run it."""


def spec_from_command(monkeypatch, kind, **paths):
    def stop(spec):
        raise Built(spec)

    paths = {name: name for name in _PATHS} | paths
    words = [word.format(**paths) for word in shlex.split(LINES[kind])]
    with monkeypatch.context() as patch, contextlib.suppress(SystemExit):
        patch.setattr("labctl.workflows.running.check_outputs", stop)
        try:
            get_command(build_app()).main(words)
        except Built as built:
            return built.args[0]
    raise AssertionError(f"`labctl {' '.join(words)}` built no spec")
