"""The tidy tables of a calibration's records."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from labctl.reports.table_rows import Row, Tables, scalars, unrolled
from labctl.runs import Record
from labctl.runs.contents import flattened

_ERRORS = {"amplitude": "amplitude_error", "phase_rad": "phase_error_rad"}


def curves(record: Record) -> Tables:
    """Each panel's curves at every grey level, and the samples behind them."""
    levels: dict[tuple[int, int], Row] = {}
    samples = []
    for row in record.rows("CurveFound"):
        slm, quantity = row["slm"], row["quantity"]
        for grey, pair in enumerate(
            zip(row["values"].tolist(), row["errors"].tolist(), strict=True)
        ):
            level = levels.setdefault((slm, grey), {"slm": slm, "grey": grey})
            level |= zip((quantity, _ERRORS.get(quantity, "error")), pair, strict=True)
        sampled = zip(row["sampled_greys"].tolist(), row["samples"].tolist(), strict=True)
        samples += [{"slm": slm, "grey": round(grey), quantity: value} for grey, value in sampled]
    return {"CurveFound": levels.values(), "CurveSamples": samples}


def alignment(record: Record) -> Tables:
    """The last alignment that was found, as a whole and for each plane."""
    if not (rows := record.rows("AlignmentFound")):
        return {}
    found = json.loads(rows[-1]["alignment"])
    planes = zip(found.pop("panels"), found.pop("gaps_m"), strict=True)

    def cells(values: Row) -> Iterator[tuple[str, Any]]:
        for name, value in flattened(values):
            if not isinstance(value, list):
                yield name, value
                continue
            ends = ("y", "x") if len(value) == 2 else range(len(value))
            yield from ((f"{name}.{end}", item) for end, item in zip(ends, value, strict=True))

    each = [
        {"slm": slm, "gap_behind_m": gap_m, **dict(cells(pose))}
        for slm, (pose, gap_m) in enumerate(planes)
    ]
    return {"AlignmentFound": [rows[-1] | dict(cells(found))], "AlignedPlanes": each}


def temper(record: Record) -> Tables:
    """The bench's temper, with a row for each plane, and the steps that timed the planes."""
    found = [json.loads(row["temper"]) for row in record.rows("TemperFound")[-1:]]
    planes = [
        {"slm": slm} | {key: of[slm] if isinstance(of, list) else of for key, of in one.items()}
        for one in found
        for slm in range(len(one["settle_s"]))
    ]
    steps = unrolled(record.rows("StepResponse"), wait_s="waits_s", share_left="shares_left")
    return {"TemperFound": planes, "StepResponse": steps}


def angles(record: Record) -> Tables:
    """The angles that were chosen, and the merit of every pair."""
    rows, merits = record.rows("AnglesChosen"), []
    for row in rows:
        period_deg, heading = (90, "phase_range_rad") if row["slm"] else (180, "contrast_score")
        step_deg = np.divide((period_deg, 180), row["merit"].shape)
        for place, merit in np.ndenumerate(row["merit"]):
            pair = zip(("before_deg", "analyser_deg"), (step_deg * place).tolist(), strict=True)
            merits.append({"slm": row["slm"], **dict(pair), heading: float(merit)})
    return {"AnglesChosen": scalars(rows), "AngleMerits": merits}


def meter_readings(record: Record) -> Tables:
    """Each single reading of the power meter."""
    return {"PowerSample": unrolled(record.rows("PowerSample"), "reading", power_w="readings_w")}


def stripes(record: Record) -> Tables:
    """The stripes' contrast at each grey level."""
    rows = record.rows("StripeSweep")
    return {"StripeSweep": unrolled(rows, grey="greys", contrast_counts_per_s="contrasts")}


def input_phase(record: Record) -> Tables:
    """The phase that was found, and the error of each that was tried."""
    rows = record.rows("InputPhaseFound")
    tried = [{key: row[key] for key in ("tried_rad", "errors")} for row in rows]
    return {
        "InputPhaseFound": scalars(rows),
        "InputPhaseTried": unrolled(tried, phase_rad="tried_rad", rms_error_share="errors"),
    }


def drift(record: Record) -> Tables:
    """How far each plane has moved."""
    return {"DriftChecked": unrolled(record.rows("DriftChecked"), "slm", moved_px="moved_px")}
