"""An operator's hands on the window."""

from PySide6 import QtWidgets
from PySide6.QtCore import QPoint, QPointF, Qt

from gui.application import first_bench
from gui.window import MainWindow
from labctl.bench import save_bench_config
from labctl.runs import Record
from tests.support import SMALL

LEFT = Qt.MouseButton.LeftButton
SIMULATED = first_bench(SMALL, "ideal")
# Only a failing test waits this long.
PATIENCE_MS = 180_000


def series_of(plot):
    return {one.name: one for one in plot.chart.series}


class Desk:
    def __init__(self, qtbot, settings, folder):
        self.qtbot, self.folder = qtbot, folder
        self.window = MainWindow(settings, SIMULATED)
        self.session = self.window.session
        self.session.remember("work", folder)
        self.window.resize(1366, 697)
        self.window.show()
        self.window.resume()
        self.wait()

    @property
    def trouble(self):
        return self.window.banner.text.text() if self.window.banner.isVisible() else ""

    @property
    def bench(self):
        """Behind the window's back, to see what really happened."""
        return self.session.station.control.bench

    def records(self):
        paths = sorted(self.session.records.glob("*.h5"), key=lambda path: path.stat().st_mtime_ns)
        return [Record(path) for path in paths]

    def wait(self, until=None):
        condition = until or (lambda: self.session.idle)
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def go(self, page):
        navigation = self.window.navigation
        places, place = navigation.list, navigation.place_of(page)
        middle = places.visualItemRect(places.item(place)).center()
        self.qtbot.mouseClick(places.viewport(), LEFT, pos=middle)
        tab = list(navigation.places.values())[place].index(page)
        self.qtbot.mouseClick(navigation.tabs, LEFT, pos=navigation.tabs.tabRect(tab).center())
        assert self.window.page is page
        self.wait(lambda: self.session.job or self.session.idle)
        return page

    def click(self, button, wait=True):
        assert button.isVisible() and button.isEnabled(), button.toolTip()
        self.qtbot.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))
        if wait:
            self.wait()

    def stroke(self, picture, *places, button=LEFT):
        """Through places on its pixels, each given as shares of their width and height."""
        area, _ = picture.placement()
        first, *rest = (
            (area.topLeft() + QPointF(x * area.width(), y * area.height())).toPoint()
            for x, y in places
        )
        self.qtbot.mousePress(picture, button, pos=first)
        for point in rest:
            self.qtbot.mouseMove(picture, point)
        self.qtbot.mouseRelease(picture, button, pos=rest[-1])
        self.wait()

    def click_cell(self, table, row, column=0):
        place = table.visualRect(table.model().index(row, column)).center()
        self.qtbot.mouseClick(table.viewport(), LEFT, pos=place)
        self.wait()

    def type(self, field, text):
        field.selectAll()
        self.qtbot.keyClick(field, Qt.Key.Key_Delete)
        self.qtbot.keyClicks(field, str(text))
        self.qtbot.keyClick(field, Qt.Key.Key_Return)

    def dialog(self, kind):
        def shown():
            return [dialog for dialog in self.window.findChildren(kind) if dialog.isVisible()]

        self.wait(shown)
        return shown()[-1]

    def choose_path(self, button, path):
        self.click(button)
        self.answer_dialog(path)

    def browse(self, field, path, way=0):
        """By one of the ways that a path's field offers."""
        field.menu.actions()[way].trigger()
        self.answer_dialog(path)

    def answer_dialog(self, path):
        dialog = self.dialog(QtWidgets.QFileDialog)
        dialog.findChild(QtWidgets.QLineEdit, "fileNameEdit").setText(str(path))
        QtWidgets.QDialog.accept(dialog) if path.is_file() else dialog.accept()
        self.wait()

    def connect_to(self, config):
        save_bench_config(config, self.folder / "bench.toml")
        self.choose_path(self.go(self.window.bench).open, self.folder / "bench.toml")
        self.click(self.window.bench.main)
        assert self.session.bench.connected, self.trouble

    def calibrate(self, step):
        page = self.go(self.window.calibrate)
        page.routine.choose(step)
        self.type(page.form["levels"], 9)
        self.click(page.main)
        assert not self.trouble
        return page

    def train(self, steps):
        page = self.go(self.window.train)
        self.type(page.form["basis_steps"], steps)
        self.type(page.form["exact_steps"], 0)
        return page
