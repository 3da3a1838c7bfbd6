"""What a calibration step is measuring at the moment."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibration.alignment.routine import PlaneLocated
from calibration.fitting.routine import FitStage, FitStep
from calibration.fringes import NoFringes, find_carrier, fit_fringes
from calibration.input_phase import InputPhaseFound
from calibration.phase import FringeSample
from gui.widgets.plot import Plot
from gui.worker import Worker
from labctl.reports.calibration_figures import input_phase_errors
from labctl.reports.charts import Chart, Series
from labctl.runs.events import RunStarted

_FRINGES = Chart("Fringes", "From the middle (binned px)", "Light (relative)")
_PLACES = Chart("The beam on each plane", "Beam, across (px)", "Beam, up (px)")
_DESCENT = Chart("Mismatch during the fit", "Step of the fit", "Mismatch (0 to 1)")


class StepPlot(Plot):
    """Fringes with their fit, the planes' places, or a fit's descent, as they are measured."""

    def __init__(self, worker: Worker) -> None:
        super().__init__(_FRINGES, "Fringes, places and fits appear here.")
        self._worker = worker
        self._subject: Chart | None = None
        self._carriers: dict[int, NDArray[np.float64]] = {}
        self._steps, self._stages = 0, ["Fit"]

    def draw(self, update: object) -> None:
        if isinstance(update, RunStarted):
            self._subject, self._carriers, self._steps = None, {}, 0
            self._stages = ["Fit"]
        elif isinstance(update, FringeSample) and not update.reference:
            self._turn_to(_FRINGES)
            carriers = self._carriers
            self._worker.submit(
                lambda: _fringe_lines(update, carriers), self._show_fringes, replaces="fringes"
            )
        elif isinstance(update, PlaneLocated):
            down_px, across_px = update.axis_px
            look = {"marker": "o", "line": "", "colour": update.slm}
            self._extend(_PLACES, update.name, across_px, -down_px, **look)
        elif isinstance(update, FitStage):
            self._stages.append(update.name)
        elif isinstance(update, FitStep):
            self._steps += 1
            # Each stage fits other frames, so it has a line of its own.
            self._extend(_DESCENT, self._stages[-1], self._steps, update.mismatch)
        elif isinstance(update, InputPhaseFound):
            self._subject = None
            self.display(input_phase_errors(vars(update)))

    def _turn_to(self, subject: Chart) -> None:
        if subject is not self._subject:
            self._subject = subject
            self.display(subject)

    def _extend(self, subject: Chart, name: str, x: float, y: float, **look: Any) -> None:
        self._turn_to(subject)
        series = {one.name: one for one in self.chart.series}
        line = series.get(name, Series(name, [], [], **look))
        series[name] = replace(line, x=[*line.x, x], y=[*line.y, y])
        self.display(replace(subject, series=list(series.values())))

    def _show_fringes(self, lines: dict[str, NDArray[np.float64]]) -> None:
        if self._subject is _FRINGES:
            series = [Series(name, np.arange(len(y)) - len(y) // 2, y) for name, y in lines.items()]
            self.display(replace(_FRINGES, series=series))


def _fringe_lines(
    sample: FringeSample, carriers: dict[int, NDArray[np.float64]]
) -> dict[str, NDArray[np.float64]]:
    """The middle of the band's middle row, and its `FringeFit`, as shares of its peak."""
    whole = sample.band[len(sample.band) // 2][None].astype(float)
    row = whole[:, 3 * whole.size // 8 : 5 * whole.size // 8]
    peak = max(float(np.nan_to_num(row).max()), 1e-9)
    try:
        if sample.slm not in carriers:
            carriers[sample.slm] = find_carrier([whole], "this row")
    except NoFringes:
        return {"Fringes": row[0] / peak}
    fit = fit_fringes(row, carriers[sample.slm], passes=1)
    cycles = carriers[sample.slm][1] * (np.arange(row.size) - (row.size - 1) / 2)
    fitted = fit.background + fit.amplitude * np.cos(2 * np.pi * cycles + fit.phase_rad)
    return {"Fringes": row[0] / peak, "Fit": fitted / peak}
