"""One description of a figure gives the same drawing in the window and in a file."""

import numpy as np
import pytest
from matplotlib.colors import to_hex
from PySide6.QtCore import Qt

from gui.saving import drawing_of
from gui.widgets.plot import EventPlot, Plot
from labctl.attacks.certificates.routine import CertifiedPoint
from labctl.attacks.curve import CurvePoint
from labctl.reports import canvas
from labctl.reports.attack_figures import robustness
from labctl.reports.charts import Chart, Series

pytestmark = pytest.mark.gui


def test_the_saved_robustness_curve_has_the_windows_lines_and_its_band(qtbot):
    qtbot.addWidget(plot := EventPlot(robustness, "", CurvePoint, CertifiedPoint))
    assert drawing_of(plot) is None
    ends = {
        ("attacked", "model"): 0.4,
        ("attacked", "bench"): 0.5,
        ("random control", "model"): 0.7,
        ("random control", "bench"): 0.8,
    }
    for (condition, place), end in ends.items():
        for budget, share in ((0, 0.9), (10, end)):
            plot.draw(CurvePoint(budget, condition, place, budget, share, share - 0.1, share + 0.1))
    plot.draw(CertifiedPoint(0, 20, 0.9, 0.9))
    plot.draw(CertifiedPoint(10, 20, 0.1, 0.4))

    figure = canvas.figure_of(drawing_of(plot))
    (axes,), (legend,) = figure.axes, figure.legends
    assert [text.get_text() for text in legend.texts] == [
        *("Attacked, model", "Attacked, bench", "Random control, model", "Random control, bench"),
        *("Certified, model", "Undecided"),
    ]
    saved = [(to_hex(x.get_color()), x.get_linestyle() == "-", *x.get_ydata()) for x in axes.lines]
    assert [line[-1] for line in saved] == [40, 50, 70, 80, 10]
    assert len({line[:2] for line in saved}) == 5, "Two lines look alike."
    items = plot.plotItem.listDataItems()
    pens = [(item.opts["pen"], item.yData) for item in items if item.opts["symbol"]]
    assert saved == [(p.color().name(), p.style() == Qt.PenStyle.SolidLine, *y) for p, y in pens]

    (band,) = (one for one in axes.collections if one.get_hatch())
    (shown,) = (x for x in items if (b := x.opts["fillBrush"]) and b.style().name == "BDiagPattern")
    corners = {(0, 90), (10, 10), (10, 40)}
    assert set(map(tuple, band.get_paths()[0].vertices)) == corners
    assert set(zip(*shown.getData(), strict=True)) == corners
    # Each of the four measured lines has its interval, as a band or as bars.
    assert len(axes.collections) == len(items) - len(saved) == 5


def test_a_logarithmic_axis_keeps_its_values_and_a_label_stays_text(qtbot):
    chart = Chart("", "<b>Size", "$x$", [Series("", [1, 10, 1000], [1, 2, 3])], log_x=True)
    qtbot.addWidget(plot := Plot(chart, ""))
    plot.display(chart)
    (line,) = plot.plotItem.listDataItems()
    assert np.array_equal(line.xData, [0, 1, 3])
    assert plot.plotItem.getAxis("bottom").label.toPlainText().strip() == "<b>Size"
    assert [row["<b>Size"] for row in drawing_of(plot).rows()] == [1, 10, 1000]
    assert b">$x$</text>" in canvas.render(drawing_of(plot), "svg", 72)
    plot.erase()
    assert plot.is_empty and not plot.plotItem.listDataItems()
