"""The power meter's readout and strip chart."""

import math
from collections import deque

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from gui import theme
from gui.widgets.fields import Text
from gui.widgets.layouts import row
from gui.widgets.plot import Plot
from labctl.reports.charts import ORANGE, Chart, Series

_SPAN_S, _GAP_S = 60, 5
_NO_READING = "– – – W"


class MeterView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.readout = Text(_NO_READING, wrap=False).emphasise(5.5)
        self.readout.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.readout.setFixedWidth(self.readout.fontMetrics().horizontalAdvance("-888.8 mW "))
        self.plot = Plot(_power_chart(""), "The meter's last minute appears here.")
        self.plot.setXRange(-_SPAN_S, 0, padding=0.01)
        self.setLayout(row(self.readout, (self.plot, 1)))
        self.readings: deque[tuple[float, float]] = deque(maxlen=4096)

    def add(self, time_s: float, power_w: float) -> None:
        if self.readings and time_s - self.readings[-1][0] > _GAP_S:
            self.readings.append((time_s, math.nan))  # No line is drawn across a pause.
        self.readings.append((time_s, power_w))
        while self.readings[0][0] < time_s - _SPAN_S:
            self.readings.popleft()
        self.readout.setText(power_text(power_w))

    def show_stale(self, stale: bool) -> None:
        """An old reading must not pass for a present one."""
        self.readout.tint(theme.MUTED if stale else None)

    def redraw(self) -> None:
        if not self.readings:
            return
        times_s, powers_w = np.array(self.readings).T
        scale, prefix = pg.siScale(max(float(np.abs(np.nan_to_num(powers_w)).max()), 1e-9))
        power = Series("", times_s - times_s[-1], scale * powers_w, colour=ORANGE)
        self.plot.display(_power_chart(prefix, power))


def _power_chart(prefix: str, *series: Series) -> Chart:
    return Chart("Power against time", "Time (s)", f"Power ({prefix}W)", series)


def power_text(power_w: float) -> str:
    if math.isnan(power_w):
        return "Overload"
    scale, prefix = pg.siScale(max(abs(float(f"{power_w:.3e}")), 1e-9))
    value = power_w * scale
    decimals = 3 if abs(value) < 9.9995 else 2 if abs(value) < 99.995 else 1
    return f"{value:.{decimals}f} {prefix}W"
