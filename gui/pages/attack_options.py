"""The choice of an attack, and of its limits."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from gui.forms.file_kinds import PICTURE_FILE
from gui.pages.page import Page
from gui.session import LoadedModel
from gui.widgets.fields import Button
from gui.widgets.layouts import Fold, Group
from labctl.attacks.job import check_mask, read_mask
from labctl.attacks.methods import attack_names
from labctl.workflows import AttackModel, Certify, MeasureRobustness

_BY_METHOD = ("frames", "grey_move", "phase_rad")


class AttackOptions(Group):
    def __init__(self, page: Page, changed: Callable[[], None] = lambda: None) -> None:
        super().__init__("")
        self._page, self._changed = page, changed
        self.mask_used: Any = None
        self._input_px, self.input_mode = 0, "binary"
        chosen = ("method", "target")
        self.kind = page.form_for(
            AttackModel, *chosen, *_BY_METHOD, also=[MeasureRobustness], offered=chosen
        )
        self.kind.offer("method", attack_names("binary"))
        # A certificate covers every method and target, and is tested by the strongest attack.
        self.limits = page.form_for(AttackModel, "seed", "erase", also=[MeasureRobustness, Certify])
        tip = AttackModel.model_fields["mask"].description or ""
        self.restrict = Button("Choose…", tip, self._choose_mask, page.session.needs_model)
        self.more = Fold(("Mask", self.restrict), *self.limits.lines())
        self.add(*self.kind.lines(), self.more)
        for form in (self.kind, self.limits):
            form.on_edit(self._edited)
        self._show_what_applies()

    @property
    def method(self) -> str:
        return self.kind["method"].get()

    @property
    def largest_move(self) -> float:
        """The most that a pixel of a grey or a phase input may move."""
        name = "phase_rad" if self.input_mode == "phase" else "grey_move"
        return self.kind.value().get(name, AttackModel.model_fields[name].default)

    def suit(self, loaded: LoadedModel) -> None:
        model = loaded.model
        self.input_mode = model.input_mode
        self.kind.offer("method", attack_names(model.input_mode))
        self.kind.offer("target", model.labels)
        if self._input_px != model.geometry.input_px:
            self.mask_used, self._input_px = None, model.geometry.input_px
        self._show_what_applies()

    def spec(self, loaded: LoadedModel) -> AttackModel:
        """The attack as it is chosen, for a single image."""
        chosen = self.kind.value() | self.limits.value()
        return AttackModel(model=loaded.path, mask=self.mask_used, **chosen)

    def use_mask(self, mask: Any) -> None:
        if mask != self.mask_used:
            self.mask_used = mask
            self._edited()

    def _choose_mask(self) -> None:
        session = self._page.session

        def read(path: Path) -> Path:
            assert session.loaded is not None
            check_mask(read_mask(path), session.loaded.model)
            return path

        if self.mask_used is not None:
            self.use_mask(None)
            return
        self._page.pick(
            PICTURE_FILE,
            lambda path: session.file_worker.submit(partial(read, path), self.use_mask),
        )

    def _edited(self) -> None:
        self._show_what_applies()
        self._changed()

    def _show_what_applies(self) -> None:
        method = self.method
        self.restrict.setText("Choose…" if self.mask_used is None else "Remove")
        self.form.setRowVisible(self.kind["frames"], method == "black-box")
        self.form.setRowVisible(self.kind["grey_move"], self.input_mode == "grey")
        self.form.setRowVisible(self.kind["phase_rad"], self.input_mode == "phase")
        self.more.group.form.setRowVisible(self.limits["erase"], self.input_mode == "binary")
