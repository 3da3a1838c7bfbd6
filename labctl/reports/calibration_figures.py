"""Figures of the calibration steps."""

from collections.abc import Iterator

import numpy as np

from labctl.core.geometry import Geometry
from labctl.optics.alignment import Alignment
from labctl.reports.canvas import CaptionedFigure, grid, picture, styled
from labctl.runs import Record


def curves(record: Record) -> Iterator[CaptionedFigure]:
    found = record.rows("CurveFound")
    for quantity in dict.fromkeys(row["quantity"] for row in found):
        rows = [row for row in found if row["quantity"] == quantity]
        figure, axes = grid(1, len(rows), (2.6, 2.3))
        for axis, row in zip(axes[0], rows, strict=True):
            values, errors = row["values"], row["errors"]
            axis.fill_between(np.arange(256), values - errors, values + errors, alpha=0.3)
            axis.plot(values, linewidth=1)
            axis.plot(row["sampled_greys"], row["samples"], "k.", markersize=3)
            axis.set(title=_plane_name(record, row["slm"]), xlabel="Grey level")
        name = quantity.replace("phase_rad", "phase (rad)").capitalize()
        axes[0, 0].set_ylabel(name)
        yield CaptionedFigure(
            figure,
            f"{name}: the samples, the curve and its 95 % band.",
            f"{quantity.removesuffix('_rad')} curves",
        )


def fringes(record: Record) -> Iterator[CaptionedFigure]:
    swept = [row for row in record.rows("FringeSample") if not row["reference"]]
    if not swept:
        return
    slms = sorted({row["slm"] for row in swept})
    figure, axes = grid(1, len(slms), (3.2, 1.9))
    for axis, slm in zip(axes[0], slms, strict=True):
        lines = np.array([r["band"][len(r["band"]) // 2] for r in swept if r["slm"] == slm])
        middle = slice(3 * lines.shape[1] // 8, 5 * lines.shape[1] // 8)
        picture(axis, lines[:, middle], _plane_name(record, slm), aspect="auto", cmap="inferno")
    yield CaptionedFigure(
        figure, "One line of the fringes at each grey level, from 0 at the top to 255.", "fringes"
    )


def angles(record: Record) -> Iterator[CaptionedFigure]:
    if not (chosen := record.rows("AnglesChosen")):
        return
    figure, axes = grid(1, len(chosen), (2.7, 2.4))
    for axis, row in zip(axes[0], chosen, strict=True):
        period_deg, before = (90, "CaptionedFigure") if row["slm"] else (180, "Polariser")
        merit = row["merit"] / (np.pi if row["slm"] else 1)
        shown = axis.imshow(merit, origin="lower", extent=(0, 180, 0, period_deg), aspect="auto")
        figure.colorbar(shown)
        axis.plot(row["analyser_deg"], row["before_deg"] % period_deg, "P", color="w", mec="k")
        title = f"{_plane_name(record, row['slm'])}: " + (
            "phase range (π)" if row["slm"] else "contrast score"
        )
        axis.set(title=title, xlabel="Analyser (°)", ylabel=f"{before} (°)")
    yield CaptionedFigure(
        figure,
        "Predicted from nine settings each. The cross marks the setting chosen.",
        "polariser angles",
    )


def input_phase(record: Record) -> Iterator[CaptionedFigure]:
    for row in record.rows("InputPhaseFound"):
        figure, axes = grid(1, 3, (3, 2.3))
        for axis, name in zip(axes[0], ("measured", "matched"), strict=False):
            picture(axis, np.sqrt(row[name]), name.capitalize(), cmap="inferno")
        axes[0, 2].plot(row["tried_rad"] / np.pi, 100 * row["errors"])
        axes[0, 2].axvspan(row["lowest_rad"] / np.pi, row["highest_rad"] / np.pi, alpha=0.3)
        axes[0, 2].set(xlabel="Phase (π)", ylabel="Error (% rms)", ylim=0)
        yield CaptionedFigure(
            figure,
            "The rings of a small square, and the range of phases that fit them.",
            "input phase",
        )


def alignment(record: Record) -> Iterator[CaptionedFigure]:
    for row in record.rows("AlignmentFound"):
        found = Alignment.model_validate_json(row["alignment"])
        camera, beam = found.camera, found.beam
        cells = [
            [
                _plane_name(record, slm),
                "{:+.2f}, {:+.2f} px".format(*pose.axis_px),
                f"{1e3 * gap_m:.1f} mm",
            ]
            for slm, (pose, gap_m) in enumerate(zip(found.panels, found.gaps_m, strict=True))
        ]
        cells.append(["Camera", "{:+.3f}, {:+.3f} mm".format(*1e3 * np.array(camera.axis_m)), ""])
        for line, pose in zip(cells, (*found.panels, camera), strict=True):
            flips = [
                name for name, flip in zip(("rows", "columns"), pose.flips, strict=True) if flip
            ]
            line += [f"{np.degrees(pose.roll_rad):+.3f}°", ", ".join(flips) or "none"]
        figure, axes = grid(1, 1, (7.5, 0.25 * (len(cells) + 1)))
        headings = ["", "Axis (down, right)", "Gap behind", "Roll", "Flips"]
        axes[0, 0].table(cells, colLabels=headings, cellLoc="center", bbox=(0, 0, 1, 1))
        axes[0, 0].set_axis_off()
        yield CaptionedFigure(
            figure,
            f"Where the beam's axis crosses each part, from its centre. The beam is "
            f"{1e3 * beam.diameter_m:.2f} mm across, with a curvature of "
            f"{beam.curvature_per_m:+.3f} per metre. The camera's scale is {camera.scale:.4f}.",
            "alignment",
        )


def fit(record: Record) -> Iterator[CaptionedFigure]:
    for row in record.rows("FitExample"):
        figure, axes = grid(1, 3, (3.2, 2.5))
        titles = {"measured": "Camera", "before": "Model before", "after": "Model after"}
        for axis, (name, title) in zip(axes[0], titles.items(), strict=True):
            picture(axis, np.sqrt(np.maximum(row[name], 0)), title, cmap="inferno")
        yield CaptionedFigure(
            figure,
            "Speckle from random patterns that the fit did not see.",
            "speckle before and after the fit",
        )
    if judged := record.rows("FitJudged"):
        names = {"before": "Before the fit", "after": "After the fit"}
        labels = [names.get(row["case"], f"Without {row['case']}") for row in judged]
        figure, axes = grid(1, 1, (6.5, 2.4))
        axis = axes[0, 0]
        axis.bar_label(axis.barh(labels, [row["mismatch"] for row in judged]), fmt=" %.3f")
        axis.invert_yaxis()
        axis.margins(x=0.12)
        axis.set_xlabel("Mismatch on held-out frames")
        yield CaptionedFigure(
            figure,
            "The longer a fault's bar, the more of the gap that fault explains.",
            "mismatch by fault",
        )


@styled()
def fringe_curve(greys: np.ndarray, phase_rad: np.ndarray, flagged: np.ndarray) -> CaptionedFigure:
    figure, axes = grid(1, 1, (6, 3.6))
    axis = axes[0, 0]
    axis.plot(greys, phase_rad, linewidth=1)
    axis.plot(greys[~flagged], phase_rad[~flagged], "k.", label="Measured")
    if flagged.any():
        axis.plot(
            greys[flagged], phase_rad[flagged], "x", color="C3", label="Glitched, and interpolated"
        )
    axis.set(xlabel="Grey level", ylabel="Phase (rad), up to its sign")
    axis.legend()
    return CaptionedFigure(figure, "The phase from the shift of the fringes.")


def _plane_name(record: Record, index: int) -> str:
    return (
        Geometry.parse(record.header["bench"]["geometry"], str(record.path)).beam_path[index].name
    )
