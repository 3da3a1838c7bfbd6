"""Figures of the calibration steps, and of what the twin has learned."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labctl.bench.temper import Temper
from labctl.optics.alignment import Alignment
from labctl.reports.charts import (
    BLUE,
    RED,
    Band,
    Bars,
    Cells,
    Chart,
    Drawing,
    Panels,
    Picture,
    Rows,
    Series,
    column,
    light_picture,
)
from labctl.runs import Record
from labctl.runs.contents import plane_names

# The name and the unit of each of a panel's curves.
CURVES = {"amplitude": ("Amplitude", "relative"), "phase_rad": ("Phase", "rad")}
# Each of the twin's maps has a label, and a value where there is nothing to correct.
_MAPS = {
    "amplitude": ("Amplitude", 1.0),
    "phase_rad": ("Phase (rad)", 0.0),
    "depth": ("Phase depth", 1.0),
    "gain": ("Gain", 1.0),
}
_MISMATCH = "Mismatch on held-out frames"


def curve_chart(quantity: str, series: Sequence[Series] = ()) -> Chart:
    """One of the `CURVES` against the grey level."""
    name, unit = CURVES[quantity]
    return Chart(f"{name} curves", "Grey level", f"{name} ({unit})", series)


def curve(name: str, values: NDArray[Any], **look: Any) -> Series:
    """A value at every grey level."""
    return Series(name, np.arange(len(values)), values, **look)


def samples(name: str, greys: Any, values: Any, *, colour: int) -> Series:
    """The measurements behind the curve of that name."""
    return Series(
        f"{name}, samples", greys, values, marker=".", line="", colour=colour, in_legend=False
    )


def found_curve(name: str, row: Mapping[str, Any]) -> tuple[Series, Series]:
    """The curve in a row of `CurveFound`, in its 95 % band, and its samples."""
    values, errors, colour = row["values"], row["errors"], row["slm"]
    return (
        curve(name, values, colour=colour, interval=(values - errors, values + errors)),
        samples(name, row["sampled_greys"], row["samples"], colour=colour),
    )


def fringe_curve(greys: np.ndarray, phase_rad: np.ndarray, flagged: np.ndarray) -> Chart:
    """The phase from a folder of fringes. The `flagged` frames were glitched."""
    series = [
        Series("Curve", greys, phase_rad, in_legend=False),
        Series("Measured", greys[~flagged], phase_rad[~flagged], marker=".", line="", colour=BLUE),
    ]
    if flagged.any():
        points = greys[flagged], phase_rad[flagged]
        series.append(
            Series("Glitched, and interpolated", *points, marker="x", line="", colour=RED)
        )
    caption = "The phase from the shift of the fringes, up to its sign."
    return replace(curve_chart("phase_rad", series), caption=caption)


def input_phase_errors(row: Mapping[str, Any]) -> Chart:
    """How well each phase explains the rings, from a row of `InputPhaseFound`."""
    errors, ends = 100 * row["errors"], np.array([row["lowest_rad"], row["highest_rad"]]) / np.pi
    fitting = Band("Phases that fit", ends, [0, 0], [errors.max()] * 2, BLUE)
    tried = Series("", row["tried_rad"] / np.pi, errors)
    return Chart("Error against phase", "Phase (π)", "Error (% rms)", [tried], [fitting])


def twin_progress(passes: Rows) -> Chart:
    """The mismatch after each pass, from rows of `TwinJudged`."""
    x, y = np.arange(1, len(passes) + 1), column(passes, "mismatch")
    kept = column(passes, "kept").astype(bool)
    series = [Series("Kept", x[kept], y[kept], marker="o")]
    if not kept.all():
        series.append(Series("Undone", x[~kept], y[~kept], marker="x", line="", colour=RED))
    names = "; ".join(f"{number}, {row['freedom']}" for number, row in enumerate(passes, 1))
    caption = f"A pass over the frames is undone if it gains too little. The passes: {names}."
    return Chart("Mismatch as the twin learns", "Pass", _MISMATCH, series, caption=caption)


def curves(record: Record) -> Iterator[Panels]:
    """The amplitude or the phase curves that were found, with a panel for each plane."""
    found = record.rows("CurveFound")
    for quantity in dict.fromkeys(row["quantity"] for row in found):
        planes, name = plane_names(record), CURVES[quantity][0]
        charts = [
            replace(curve_chart(quantity, found_curve("", row)), title=planes[row["slm"]])
            for row in found
            if row["quantity"] == quantity
        ]
        caption = f"{name}: the samples, the curve and its 95 % band."
        yield Panels(f"{name} curves", [charts], 2.7, caption=caption)


def fringes(record: Record) -> Iterator[Panels]:
    """How the fringes move with the grey level."""
    if not (swept := [row for row in record.rows("FringeSample") if not row["reference"]]):
        return
    pictures = []
    for slm in sorted({row["slm"] for row in swept}):
        lines = np.array([r["band"][len(r["band"]) // 2] for r in swept if r["slm"] == slm])
        middle = lines[:, 3 * lines.shape[1] // 8 : 5 * lines.shape[1] // 8]
        pictures.append(Picture(plane_names(record)[slm], middle, extent=(0, 1, 255, 0)))
    caption = "One line of the fringes at each grey level, from 0 at the top to 255."
    yield Panels("Fringes", [pictures], 3, caption=caption)


def angles(record: Record) -> Iterator[Panels]:
    """The merit of every setting of each plane's polarising optics."""
    pictures = []
    for row in record.rows("AnglesChosen"):
        period_deg, before, label, merit = 180, "Polariser", "Contrast score", row["merit"]
        if row["slm"]:
            period_deg, before, label, merit = 90, "Wave plate", "Phase range (π)", merit / np.pi
        height_deg = period_deg / 15
        box = (row["before_deg"] % period_deg - height_deg / 2, row["analyser_deg"] - 6)
        pictures.append(
            Picture(
                plane_names(record)[row["slm"]],
                merit[::-1],
                label,
                "Reds",
                axis_labels=("Analyser (°)", f"{before} (°)"),
                extent=(0, 180, 0, period_deg),
                boxes=[(*box, height_deg, 12)],
            )
        )
    if pictures:
        caption = "Predicted from nine settings each. The box marks the setting chosen."
        yield Panels("Polariser angles", [pictures], 3, caption=caption)


def input_phase(record: Record) -> Iterator[Panels]:
    """How the input's phase was found."""
    for row in record.rows("InputPhaseFound"):
        rings = [light_picture(name.capitalize(), row[name]) for name in ("measured", "matched")]
        caption = "The rings of a small square, and the range of phases that fit them."
        yield Panels("Input phase", [[*rings, input_phase_errors(row)]], 2.8, caption=caption)


def alignment(record: Record) -> Iterator[Cells]:
    """A table of where each part stands."""
    for row in record.rows("AlignmentFound"):
        found = Alignment.model_validate_json(row["alignment"])
        camera, beam = found.camera, found.beam
        texts = [
            ["{:+.2f}, {:+.2f} px".format(*pose.axis_px), f"{1e3 * gap_m:.1f} mm"]
            for pose, gap_m in zip(found.panels, found.gaps_m, strict=True)
        ]
        texts.append(["{:+.3f}, {:+.3f} mm".format(*1e3 * np.array(camera.axis_m)), ""])
        for line, pose in zip(texts, (*found.panels, camera), strict=True):
            flips = [
                name for name, flip in zip(("rows", "columns"), pose.flips, strict=True) if flip
            ]
            line += [f"{np.degrees(pose.roll_rad):+.3f}°", ", ".join(flips) or "none"]
        caption = (
            f"Where the beam's axis crosses each part, from its centre. The beam is "
            f"{1e3 * beam.diameter_m:.2f} mm across, with a curvature of "
            f"{beam.curvature_per_m:+.3f} per metre. The camera's scale is {camera.scale:.4f}."
        )
        parts = [*plane_names(record)[: len(found.panels)], "Camera"]
        headings = ["Axis: down, right", "Gap behind", "Roll", "Flips"]
        stripes = np.indices((len(parts), len(headings)))[0] % 2
        yield Cells("Alignment", stripes, parts, headings, texts, limits=(0, 8), caption=caption)


def temper(record: Record) -> Iterator[Chart]:
    """How each panel answers a new frame, with the rest of the bench's temper in words."""
    for row in record.rows("TemperFound"):
        names, steps, series = plane_names(record), record.rows("StepResponse"), []
        for slm in sorted({one["slm"] for one in steps}):
            waits_s, left = (
                np.concatenate([one[key] for one in steps if one["slm"] == slm])
                for key in ("waits_s", "shares_left")
            )
            series.append(Series(names[slm], waits_s, 100 * left, marker=".", line="", colour=slm))
        caption = Temper.model_validate_json(row["temper"]).in_words()
        labels = "Wait after a new frame (s)", "Change still to come (%)"
        yield Chart("The bench's temper", *labels, series, caption=caption)


def fit(record: Record) -> Iterator[Drawing]:
    """What the fit of the alignment explains."""
    for row in record.rows("FitExample"):
        caption = "Speckle from random patterns that the fit did not see."
        frames = _before_and_after(row, "Model after")
        yield Panels("Speckle before and after the fit", [frames], 3, caption=caption)
    if judged := record.rows("FitJudged"):
        names = {"before": "Before the fit", "after": "After the fit"}
        labels = [names.get(row["case"], f"Without {row['case']}") for row in judged]
        caption = "The longer a fault's bar, the more of the gap that fault explains."
        values = {"": column(judged, "mismatch")}
        yield Bars("Mismatch by fault", labels, _MISMATCH, values, caption=caption)


def twin(record: Record) -> Iterator[Drawing]:
    """What the twin explains, and the maps that it has learned."""
    for row in record.rows("TwinExample"):
        frames = _before_and_after(row, "Model with the twin")
        caption = "A frame that the twin did not learn from."
        yield Panels("Frame and twin", [frames], 3, caption=caption)
    if passes := record.rows("TwinJudged"):
        yield twin_progress(passes)
    if maps := {(row["part"], row["quantity"]): row["values"] for row in record.rows("TwinMap")}:
        planes = [part for part, quantity in maps if quantity == "amplitude"]
        caption = (
            "What the twin has learned, as the light meets it. Dust and dead pixels are blue spots "
            "in a plane's amplitude. Only the lit part of a plane can be learned, and a smooth "
            "pattern may belong to a neighbouring plane. Crosstalk is the share that a neuron "
            "takes from each of its neighbours."
        )
        grid = [list(_maps_of(plane, maps)) for plane in planes]
        yield Panels("Maps of the twin", grid, 2.6, caption=caption)


def _before_and_after(row: Mapping[str, Any], after: str) -> list[Picture]:
    titles = {"measured": "Camera", "before": "Model before", "after": after}
    return [light_picture(title, row[name]) for name, title in titles.items()]


def _maps_of(plane: str, maps: Mapping[tuple[str, str], Any]) -> Iterator[Drawing]:
    for wanted in ("amplitude", "phase_rad", "depth"):
        # The input has no phase depth, which leaves room for the camera.
        part, quantity = (plane, wanted) if (plane, wanted) in maps else ("Camera", "gain")
        values, (label, neutral) = maps[part, quantity], _MAPS[quantity]
        reach = max(float(np.percentile(np.abs(values - neutral), 99.9)), 0.02)
        yield Picture(part, values, label, "RdBu_r", (neutral - reach, neutral + reach))
    shares = 100 * maps[plane, "crosstalk"]
    texts = [[f"{share:z.0f}" for share in row] for row in shares]
    texts[1][1] = ""
    offsets, limits = ("-1", "0", "+1"), (0, max(shares.max(), 1))
    yield Cells(f"{plane}: crosstalk (%)", shares, offsets, offsets, texts, limits=limits)
