"""What the records of the calibration steps mean."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from labctl.reports import calibration_tables as tables
from labctl.runs import Record
from labctl.workflows.records.headlines import Headline, last_value
from labctl.workflows.records.kinds import RunKind


def _curves(record: Record, quantity: str) -> dict[int, Any]:
    rows = record.rows("CurveFound", ["slm", "quantity", "values"])
    return {row["slm"]: row["values"] for row in rows if row["quantity"] == quantity}


def _darkest(record: Record) -> Headline:
    amplitude = _curves(record, "amplitude")[0]
    return Headline("Darkest input amplitude", float(amplitude.min() / amplitude.max()), "")


def _phase_range(record: Record) -> Headline:
    ranges_rad = [np.ptp(phase) for slm, phase in _curves(record, "phase_rad").items() if slm]
    return Headline("Least phase range", float(min(ranges_rad)), "rad")


def _input_range(record: Record) -> Headline:
    return Headline(
        "SLM0's whole phase range", float(np.ptp(_curves(record, "phase_rad")[0])), "rad"
    )


def _aligned(field: str, name: str, unit: str = "") -> Callable[[Record], Headline]:
    def read(record: Record) -> Headline:
        found = json.loads(record.rows("AlignmentFound")[-1]["alignment"])
        return Headline(name, float(found[field]), unit)

    return read


def _cross_check(record: Record) -> Headline:
    most_rad = np.nanmax([row["phase_rad"] for row in record.rows("CurvesCompared")])
    return Headline("Largest difference", float(most_rad), "rad")


def _angles(record: Record) -> Headline:
    best_rad = [row["merit"].max() for row in record.rows("AnglesChosen") if row["slm"]]
    return Headline("Least phase range expected", float(min(best_rad)), "rad")


def _twin_mismatch(record: Record) -> Headline:
    kept = [row for row in record.rows("TwinJudged") if row["kept"]]
    return Headline("Mismatch", kept[-1]["mismatch"], "")


def _step(routine: str, title: str, headline: Callable[[Record], Headline], *tidy: Any) -> RunKind:
    return RunKind(routine, title, headline, tidy, is_whole_job=True)


def _settling(record: Record) -> Headline:
    found = json.loads(record.rows("TemperFound")[-1]["temper"])
    return Headline("Longest settling time", max(found["settle_s"]), "s")


TEMPER_RUN = RunKind("learn_temper", "The bench's temper", _settling, (tables.temper,))
_INPUT_PHASE = last_value("InputPhaseFound", "phase_rad", "Input phase", "rad")
_IN_PLACE = (tables.curves, tables.stripes)
# By the name of the step.
STEP_RUNS = {
    "angles": _step("search_angles", "Polariser and plate angles", _angles, tables.angles),
    "amplitude": _step(
        "calibrate_amplitude", "Amplitude curves", _darkest, tables.curves, tables.meter_readings
    ),
    "slm0-phase": _step("calibrate_input_phase", "SLM0's phase", _INPUT_PHASE, tables.input_phase),
    "phase": _step("calibrate_phase", "Phase curves", _phase_range, tables.curves),
    "in-place": _step("calibrate_in_place", "Curves measured in place", _phase_range, *_IN_PLACE),
    "cross-check": _step(
        "cross_check", "Curves measured in place, as a check", _cross_check, *_IN_PLACE
    ),
    "align": _step(
        "align", "Alignment", _aligned("uncertainty_px", "Uncertainty", "px"), tables.alignment
    ),
    "fit": _step("fit_model", "Model fit", _aligned("mismatch", "Mismatch"), tables.alignment),
    "twin": RunKind("learn_twin", "Learning the twin", _twin_mismatch),
    "input-curve": _step("calibrate_input_curve", "SLM0's curve", _input_range, tables.curves),
}
