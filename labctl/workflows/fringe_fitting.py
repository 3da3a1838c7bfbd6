"""A phase curve from anyone's fringe frames."""

import numpy as np

from calibration.fringe_folder import parse_span, read_frames, read_stack
from calibration.fringe_levels import PLOT_ENDING, levels_in
from calibration.fringe_sweep import fit_sweep
from labctl.core import destinations
from labctl.core.errors import InputError
from labctl.reports.calibration_figures import fringe_curve
from labctl.workflows.lab import Figures, Lab, display_of, workflow
from labctl.workflows.specs.benches import FitFringes


@workflow
def fit_fringes(spec: FitFringes, lab: Lab) -> Figures:
    """Write the `table` and its `plot`, and give `phase_range_rad` and the `flagged` levels."""
    spans = {"--signal": spec.signal, "--reference": spec.reference}
    rows = {name: parse_span(text, name) for name, text in spans.items() if text is not None}
    if len(rows) == 2 and max(r.start for r in rows.values()) < min(r.stop for r in rows.values()):
        raise InputError("--signal and --reference overlap. Each needs rows of its own.")
    across = None if spec.columns is None else parse_span(spec.columns, "--columns")
    destinations.check_output_file(plot := spec.out.with_name(f"{spec.out.stem}{PLOT_ENDING}"))

    warn = display_of(lab).warn
    if spec.folder.is_file():
        if spec.names is not None:
            raise InputError(f"--names is for a folder. Give --levels for {spec.folder}.")
        frames = read_stack(spec.folder, spec.levels, spec.first_level, rows, across)
    else:
        named = levels_in(spec.folder, spec.names, spec.levels, spec.first_level, warn)
        frames = read_frames(named, rows, across)
    curve = fit_sweep(frames, [f"the {name[2:]} band, rows {spans[name]}" for name in rows])
    flagged = np.array(curve.problems) != ""
    if spec.reference is None:
        warn("There is no --reference band, so any drift of the fringes is part of the curve.")
    for doubt in curve.doubts:
        warn(doubt)
    for grey, problem in zip(curve.greys[flagged], filter(None, curve.problems), strict=True):
        warn(f"Grey level {grey} was interpolated: {problem}.")
    if (saturated := curve.saturated_share.max()) > 0.01:
        warn(f"Up to {saturated:.0%} of the signal band is saturated.")

    curve.save(spec.out)
    fringe_curve(curve.greys, curve.phase_rad, flagged).save(plot)
    return {
        "levels": len(curve.greys),
        "flagged": curve.greys[flagged].tolist(),
        "phase_range_rad": float(np.ptp(curve.phase_rad)),
        "period_px": curve.period_px,
        "table": spec.out,
        "plot": plot,
    }
