"""The bench editor's list of planes: the input, and layers that can be added and removed."""

from collections.abc import Callable
from typing import Any, get_args

from PySide6.QtWidgets import QGridLayout, QWidget

from gui.forms.typed import OptionLine, first_problem, typed_values
from gui.widgets.fields import Button, Choice, Number, Switch
from gui.widgets.layouts import Group, column, row
from labctl.core.geometry import Geometry
from labctl.core.planes import MOST_LAYERS, PlaneKind, PlaneOptions


class PlaneForm(Group):
    def __init__(
        self, options: PlaneOptions, gap_m: float, edited: Callable[[], None], remove: Button
    ) -> None:
        self.kind = Choice("The kind of panel.", get_args(PlaneKind))
        self.kind.choose(options.kind)
        self.kind.currentIndexChanged.connect(lambda: edited())
        self.gap = Number("To the next plane, or the camera.", (1, 10_000), 1, "mm", 1e-3, 1)
        self.gap.set_si(gap_m)
        self.gap.edited.connect(edited)
        self.remove, given = remove, options.model_dump(exclude_defaults=True)
        self.fields = {
            key: OptionLine(key, info, given.get(key), edited)
            for key, info in PlaneOptions.model_fields.items()
            if key != "kind"
        }
        more = Switch("More", "Its panel, region, pixels and window.", bool(set(given) - {"kind"}))
        super().__init__("", ("Kind", self.kind), ("Gap behind", self.gap), row(more, remove))
        self.add(*((line.label, line) for line in self.fields.values()))
        more.toggled.connect(self._show_more)
        self._show_more(more.isChecked())

    def options(self) -> dict[str, Any]:
        return {"kind": self.kind.key} | typed_values(self.fields)

    def _show_more(self, shown: bool) -> None:
        for line in self.fields.values():
            self.form.setRowVisible(line, shown)


class PlaneList(QWidget):
    def __init__(self, geometry: Geometry, edited: Callable[[], None]) -> None:
        super().__init__()
        self.forms: list[PlaneForm] = []
        self._edited, self._grid = edited, QGridLayout()
        self.add = Button(
            "Add a layer",
            "Put one more before the camera.",
            self._add_layer,
            lambda: f"{MOST_LAYERS} layers are the most." if len(self.forms) > MOST_LAYERS else "",
        )
        self.setLayout(column(row(self.add, None), self._grid, None))
        self.display(geometry)

    @property
    def problem(self) -> str:
        return next(filter(None, (first_problem(f.title(), f.fields) for f in self.forms)), "")

    def display(self, geometry: Geometry) -> None:
        for form in list(self.forms):
            self._drop(form)
        options = geometry.planes or (PlaneOptions(),) * len(geometry.gaps_m)
        for given, gap_m in zip(options, geometry.gaps_m, strict=True):
            self._append(given, gap_m)
        self._arrange()

    def values(self) -> dict[str, Any]:
        """A geometry's `gaps_m` and `planes`."""
        planes = [form.options() for form in self.forms]
        plain = all(one == {"kind": PlaneOptions().kind} for one in planes)
        return {"gaps_m": [form.gap.si for form in self.forms], "planes": [] if plain else planes}

    def _add_layer(self) -> None:
        self._append(
            PlaneOptions.parse({"kind": self.forms[-1].kind.key}, ""), self.forms[-1].gap.si
        )
        self._arrange()
        self._edited()

    def _append(self, options: PlaneOptions, gap_m: float) -> None:
        remove = Button("Remove", "Take this layer out.", lambda: None, self._needs_a_spare)
        form = PlaneForm(options, gap_m, self._edited, remove)
        remove.clicked.connect(lambda: self._remove(form))
        self.forms.append(form)

    def _needs_a_spare(self) -> str:
        return "A bench needs one layer." if len(self.forms) <= 2 else ""

    def _remove(self, form: PlaneForm) -> None:
        self._drop(form)
        self._arrange()
        self._edited()

    def _drop(self, form: PlaneForm) -> None:
        self.forms.remove(form)
        self._grid.removeWidget(form)
        form.hide()
        form.deleteLater()

    def _arrange(self) -> None:
        for index, form in enumerate(self.forms):
            form.setTitle(f"Layer {index}" if index else "Input")
            self._grid.addWidget(form, *divmod(index, 3))
            form.show()
            form.remove.setVisible(index > 0)
            form.remove.refresh()
        self.add.refresh()
