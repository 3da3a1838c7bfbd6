"""The panels' amplitude and phase curves."""

from dataclasses import replace

import numpy as np
from PySide6.QtWidgets import QWidget

from calibration.amplitude import PowerSample
from calibration.in_place import FlatSample
from calibration.phase import FringeSample
from calibration.sweeps import CurveFound
from gui.widgets.layouts import column, row
from gui.widgets.plot import Plot
from labctl.models.calibration import Calibration
from labctl.reports.calibration_figures import CURVES, curve, curve_chart, found_curve, samples
from labctl.reports.charts import Series
from labctl.runs.events import RunStarted


class CurvesView(QWidget):
    """Samples appear as they are measured, and the fitted curves are then drawn through them."""

    def __init__(self, stacked: bool = False) -> None:
        super().__init__()
        self.plots = {
            quantity: Plot(curve_chart(quantity), f"No {name.lower()} curves yet.")
            for quantity, (name, _) in CURVES.items()
        }
        for plot in self.plots.values():
            plot.setXRange(0, 255)
        self.setLayout((column if stacked else row)(*self.plots.values()))
        self._samples: dict[tuple[str, int], list[tuple[int, float]]] = {}
        self._reference = 1.0
        # By quantity, by kind ("samples", "curve" or "earlier") and by SLM.
        self._series: dict[tuple[str, str, int], Series] = {}

    def draw(self, update: object) -> None:
        if isinstance(update, PowerSample | FlatSample):
            light = (
                update.readings_w.mean() if isinstance(update, PowerSample) else update.mean_rate
            )
            if update.reference:
                self._reference = max(light, 1e-15)
            else:
                amplitude = (max(light, 0) / self._reference) ** 0.5
                self._add("amplitude", update.slm, update.grey, amplitude)
        elif isinstance(update, FringeSample):
            if update.reference:
                self._reference = update.phase_rad
            else:
                self._add("phase_rad", update.slm, update.grey, update.phase_rad - self._reference)
        elif isinstance(update, CurveFound) and update.quantity in self.plots:
            found = found_curve(f"SLM{update.slm}", vars(update))
            for kind, series in zip(("curve", "samples"), found, strict=True):
                self._series[update.quantity, kind, update.slm] = series
            self._show(update.quantity)
        elif isinstance(update, RunStarted):
            self._samples.clear()

    def display(self, calibration: Calibration | None, earlier: bool = False) -> None:
        """Replace the solid curves or, with `earlier`, the dashed ones."""
        kind = "earlier" if earlier else "curve"
        self._forget(kind)
        for quantity in self.plots:
            if calibration is None or not _has_curves(calibration, quantity):
                continue
            # SLM0's phase curve is never measured.
            for plane in calibration.geometry.beam_path[quantity == "phase_rad" :]:
                values = getattr(calibration.responses[plane.index], quantity)
                series = curve(plane.name, values, colour=plane.index)
                if earlier:
                    series = replace(series, name=f"{plane.name}, earlier", line="--")
                self._series[quantity, kind, plane.index] = series
            self._show(quantity)

    def forget_samples(self) -> None:
        self._forget("samples")

    def _forget(self, kind: str) -> None:
        self._series = {key: one for key, one in self._series.items() if key[1] != kind}
        for quantity in self.plots:
            self._show(quantity)

    def _add(self, quantity: str, slm: int, grey: int, value: float) -> None:
        points = self._samples.setdefault((quantity, slm), [])
        points.append((grey, value))
        greys, values = np.array(points).T
        self._series[quantity, "samples", slm] = samples(
            f"SLM{slm}", greys, np.unwrap(values), colour=slm
        )
        self._show(quantity)

    def _show(self, quantity: str) -> None:
        series = [one for key, one in self._series.items() if key[0] == quantity]
        self.plots[quantity].display(curve_chart(quantity, series))


def _has_curves(calibration: Calibration, quantity: str) -> bool:
    return any(np.ptp(getattr(response, quantity)) for response in calibration.responses[1:])
