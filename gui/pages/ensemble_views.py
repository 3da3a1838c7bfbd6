"""The Ensemble page's plots."""

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtGui import QIcon, QPixmap
from PySide6.QtWidgets import QListWidgetItem, QTabWidget

from gui import theme
from gui.widgets.layouts import column, holder, row
from gui.widgets.pictures import as_image, colour_table
from gui.widgets.plot import Plot
from gui.widgets.tables import Gallery, Table
from labctl.ensembles import Ensemble
from labctl.ensembles.assembly import MemberChosen, account_of
from labctl.ensembles.pool_training import MemberTrained
from labctl.ensembles.pruning import PoolSizeTried, PruningRound
from labctl.ensembles.tuning import EnsembleStep

_ICON_PX = 72
_ONE, _ALL = theme.MODEL_COLOUR, theme.BENCH_COLOUR


class EnsembleViews(QTabWidget):
    def __init__(self) -> None:
        super().__init__(documentMode=True)
        accuracy, light = "Accuracy (%)", "Light on the detectors (%)"
        self.pool = Plot("Member", accuracy, "Each member's validation accuracy, as it finishes.")
        self.light = Plot(f"{light}, log₁₀", accuracy, "Accuracy against light efficiency.")
        self.pruning = Plot("Members", accuracy, "Prune the pool to see accuracy against size.")
        self.sizes = Plot("Members in the pool", accuracy, "Test accuracy against the pool's size.")
        self.descent = Plot("Step", accuracy, "The training accuracy of tuning.")
        self.filters = Gallery("Prune a pool to see its members' filters.")
        self.filters.setIconSize(QSize(_ICON_PX, _ICON_PX))
        self.filters.setUniformItemSizes(False)
        self.filters.setSpacing(4)
        self.weights = Table("Each member's accuracy and class weights.", "Member")
        self.classes = Plot("Class, counted from 0", accuracy, "Test accuracy for each class.")
        plots = column(
            (row(self.pool, self.light), 1), (row(self.pruning, self.sizes, self.descent), 1)
        )
        chosen = column((self.filters, 1), (row((self.weights, 3), (self.classes, 2)), 1))
        self.addTab(holder(plots), "Pool and pruning")
        self.addTab(holder(chosen), "The ensemble")

    def show_ensemble(self, ensemble: Ensemble) -> None:
        labels = ensemble.labels
        self.filters.clear()
        self.classes.erase()
        self.weights.setRowCount(0)
        self.weights.setColumnCount(2 + len(labels))
        self.weights.setHorizontalHeaderLabels(["Member", "Alone", *labels])
        for event in account_of(ensemble):
            if isinstance(event, MemberChosen):
                self._add(event)
            elif len(shares := event.accuracy_per_class):
                self.classes.line("all", range(len(shares)), 100 * shares, _ALL, "o-", "Together")
        self.weights.resizeColumnsToContents()
        self.setCurrentIndex(1)

    def draw(self, update: object) -> None:
        if isinstance(update, MemberTrained):
            accuracy, line = 100 * update.validation_accuracy, self.pool.lines.get("members")
            self.pool.extend("members", 0 if line is None else len(line.xData), accuracy, _ONE, "o")
            light = np.log10(max(100 * update.efficiency, 1e-12))
            self.light.extend("members", light, accuracy, _ONE, "o")
        elif isinstance(update, PruningRound):
            pair = (("Validation", update.validation_accuracy), ("Test", update.test_accuracy))
            for (name, share), colour in zip(pair, (_ONE, _ALL), strict=True):
                self.pruning.extend(name, update.size, 100 * share, colour, "o-", name)
        elif isinstance(update, PoolSizeTried):
            self.sizes.extend("Test", update.pool_size, 100 * update.test_accuracy, _ALL, "o")
        elif isinstance(update, EnsembleStep):
            self.descent.extend("accuracy", update.step, 100 * update.accuracy, _ONE)

    def _add(self, member: MemberChosen) -> None:
        index, shares = self.filters.count(), member.accuracy_per_class
        table = colour_table("viridis" if member.fourier else "grey")
        image = as_image(table[(255 * member.filter).astype(np.uint8)]).scaled(_ICON_PX, _ICON_PX)
        text = f"{index}: {member.design}".replace(", ", "\n")
        self.filters.addItem(QListWidgetItem(QIcon(QPixmap.fromImage(image)), text))
        self.weights.setRowCount(index + 1)
        weights = (f"{weight:.2f}" for weight in member.weights)
        self.weights.put_row(index, str(index), f"{member.accuracy:.1%}", *weights)
        self.classes.line(
            index, range(len(shares)), 100 * shares, _ONE, "o", "" if index else "Alone"
        )
