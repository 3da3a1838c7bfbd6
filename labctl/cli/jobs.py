"""The command of each job."""

from typing import Any

from typer import Exit

from labctl import workflows as w
from labctl.cli.commands import Command
from labctl.cli.terminal import print_result
from labctl.cli.windows import demo

_STEPS = {
    "all": "Take every step in order, or with --from those that are still to do.",
    "angles": "Search the polarisers' and plates' angles, by motor or by hand.",
    "amplitude": "Measure every panel's amplitude with the power meter.",
    "slm0-phase": "Measure SLM0's phase from the rings of a small square.",
    "phase": "Measure the layers' phase from double-slit fringes.",
    "in-place": "Measure amplitude and phase with the camera, rearranging nothing.",
    "align": "Find the beam, each panel and the camera.",
    "fit": "Refine the alignment, and find the wavefronts, by fitting the model.",
    "twin": "Learn what the fit has no formula for, such as dust, ripple and crosstalk.",
}
# `check` exits with this if the bench has drifted, so that a script can tell it from an error.
_DRIFTED = 3


def _calibrate(step: str) -> Command:
    fixed = {"steps": [step]} | ({} if step == "all" else {"angles": None})
    return Command(w.Calibrate, summary=_STEPS[step], fixed=fixed, flags={"start": "--from"})


def _show_drift(figures: dict[str, Any], as_json: bool) -> None:
    print_result(figures, as_json)
    if not figures["steady"]:
        raise Exit(_DRIFTED)


def _show_pruning(figures: dict[str, Any], as_json: bool) -> None:
    print_result(figures if as_json else figures | {"weights": None}, as_json)


def _show_devices(figures: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_result(figures, True)
        return
    uses: dict[str, list[str]] = {}
    for item in figures["found"]:
        role, driver = item["role"], item["driver"]
        use = f'{role}, driver "{driver}"' if item["table"] else f"not usable as {role}"
        uses.setdefault(item["description"], []).append(use)
    lines = [f"{description}: {'; '.join(offers)}" for description, offers in uses.items()]
    print(*lines, *figures["problems"], sep="\n")


def _show_screens(figures: dict[str, Any], as_json: bool) -> None:
    quoted = {key: f'"{value}"' for key, value in figures.items() if key.startswith("slm")}
    print_result(figures if as_json else figures | quoted, as_json)


def _show_findings(figures: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_result(figures, True)
    else:
        for finding in figures["findings"]:
            print(f"{finding['status']:<9}{finding['device']:<11}{finding['message']}")
            if finding["remedy"]:
                print(f"{'':<20}{finding['remedy']}")
        print(f"Faults on this {figures['nature']} bench: {figures['faults']}")
    if figures["faults"]:
        raise Exit(1)


COMMANDS = {
    "demo": Command(w.RunDemo, records=False, run=demo),
    "devices": Command(w.ListDevices, records=False, show=_show_devices),
    "init": Command(w.SetUpBench, show=_show_screens),
    "doctor": Command(
        w.RunDoctor,
        summary=f"{w.RunDoctor.__doc__} The exit status is 1 if there is one.",
        show=_show_findings,
    ),
    **{f"calibrate {step}": _calibrate(step) for step in _STEPS},
    "calibrate check": Command(
        w.CheckDrift,
        "calibration",
        summary=f"{w.CheckDrift.__doc__} The exit status is {_DRIFTED} if something has.",
        show=_show_drift,
    ),
    "calibrate fit-fringes": Command(w.FitFringes, "folder", records=False),
    "calibrate import": Command(w.ImportCurves, "tables", records=False),
    "prepare": Command(w.Prepare, flags={"start": "--from"}),
    "inputs": Command(w.ShowInputs, records=False),
    "train": Command(w.Train),
    "deploy": Command(w.Deploy, "model"),
    "evaluate": Command(w.Evaluate, "model"),
    "export": Command(w.ExportModel, "model", records=False),
    "import": Command(w.ImportMasks, "masks", records=False),
    "attack": Command(w.AttackModel, "model"),
    "robustness": Command(w.MeasureRobustness, "model"),
    "replay": Command(w.ReplayAttack, "record"),
    "certify": Command(w.Certify, "model"),
    "defend": Command(w.Defend, "model"),
    "study": Command(w.RunStudy, records=False),
    "ensemble init": Command(w.WritePoolFile, records=False),
    "ensemble train": Command(w.TrainPool, "pool"),
    "ensemble prune": Command(w.PruneEnsemble, "scores", show=_show_pruning),
    "ensemble tune": Command(w.TuneEnsemble, "ensemble"),
    "ensemble evaluate": Command(w.EvaluateEnsemble, "ensemble"),
    "compare": Command(w.Compare, "files", records=False),
    "runs export": Command(w.ExportRecord, "record", records=False),
}
