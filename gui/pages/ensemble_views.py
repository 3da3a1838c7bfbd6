"""The Ensemble page's plots."""

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtGui import QIcon, QPixmap
from PySide6.QtWidgets import QListWidgetItem, QTabWidget

from gui.widgets.layouts import column, holder, row
from gui.widgets.pictures import as_image, colour_table
from gui.widgets.plot import EventPlot, Plot
from gui.widgets.tables import Gallery, Table
from labctl.ensembles import Ensemble
from labctl.ensembles.assembly import MemberChosen, account_of
from labctl.ensembles.pool_training import MemberTrained
from labctl.ensembles.pruning import PoolSizeTried, PruningRound
from labctl.ensembles.tuning import EnsembleStep
from labctl.reports import ensemble_figures as figures
from labctl.reports.experiment_figures import descent_accuracy

_ICON_PX = 72


class EnsembleViews(QTabWidget):
    def __init__(self) -> None:
        super().__init__(documentMode=True)
        self.pool = EventPlot(
            figures.pool_accuracies,
            "Each member's validation accuracy, as it finishes.",
            MemberTrained,
        )
        self.light = EventPlot(
            figures.pool_light, "Accuracy against light efficiency.", MemberTrained
        )
        self.pruning = EventPlot(
            figures.pruning_accuracies, "Prune the pool to see accuracy against size.", PruningRound
        )
        self.sizes = EventPlot(
            figures.pool_sizes, "Test accuracy against the pool's size.", PoolSizeTried
        )
        self.descent = EventPlot(descent_accuracy, "The training accuracy of tuning.", EnsembleStep)
        self.filters = Gallery("Prune a pool to see its members' filters.")
        self.filters.setIconSize(QSize(_ICON_PX, _ICON_PX))
        self.filters.setUniformItemSizes(False)
        self.filters.setSpacing(4)
        self.weights = Table("Each member's accuracy and class weights.", "Member")
        self.classes = Plot(figures.class_accuracies((), (), ()), "Test accuracy for each class.")
        plots = column(
            (row(self.pool, self.light), 1), (row(self.pruning, self.sizes, self.descent), 1)
        )
        chosen = column((self.filters, 1), (row((self.weights, 3), (self.classes, 2)), 1))
        self.addTab(holder(plots), "Pool and pruning")
        self.addTab(holder(chosen), "The ensemble")

    def show_ensemble(self, ensemble: Ensemble) -> None:
        labels = ensemble.labels
        self.filters.clear()
        self.weights.setRowCount(0)
        self.weights.setColumnCount(2 + len(labels))
        self.weights.setHorizontalHeaderLabels(["Member", "Alone", *labels])
        chosen, stages = [], []
        for event in account_of(ensemble):
            if isinstance(event, MemberChosen):
                self._add(event)
                chosen.append(vars(event))
            else:
                stages.append(vars(event))
        self.classes.display(figures.class_accuracies(chosen, stages, labels))
        self.weights.resizeColumnsToContents()
        self.setCurrentIndex(1)

    def draw(self, update: object) -> None:
        for plot in (self.pool, self.light, self.pruning, self.sizes, self.descent):
            plot.draw(update)

    def _add(self, member: MemberChosen) -> None:
        index = self.filters.count()
        picture = figures.filter_picture(index, vars(member))
        table = colour_table(picture.colours)
        image = as_image(table[(255 * picture.values).astype(np.uint8)]).scaled(_ICON_PX, _ICON_PX)
        self.filters.addItem(QListWidgetItem(QIcon(QPixmap.fromImage(image)), picture.title))
        self.weights.setRowCount(index + 1)
        weights = (f"{weight:.2f}" for weight in member.weights)
        self.weights.put_row(index, str(index), f"{member.accuracy:.1%}", *weights)
