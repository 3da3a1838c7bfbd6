"""The choice of an attack, and of its limits."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gui.dialogs import FileKind, pick_path
from gui.pages.page import seed_field
from gui.session import LoadedModel, Session
from gui.widgets.fields import Button, Choice, Number, Switch
from gui.widgets.layouts import Group
from labctl.attacks import Attack, attack_names
from labctl.attacks.job import check_mask, read_mask
from labctl.attacks.methods import method_named

_MASK_FILE = FileKind("Choose a mask", "open", "masks", ("Images (*.png *.bmp *.tif *.tiff)",))


class AttackOptions(Group):
    def __init__(self, session: Session, changed: Callable[[], None]) -> None:
        super().__init__("Attack")
        self._session, self._changed = session, changed
        self._mask: NDArray[np.bool_] | None = None
        self.method = Choice("The attack, which is computed on the model.", attack_names("binary"))
        self.target = Choice("The answer to aim for.", {"": "any wrong one"})
        self.erase = Switch("May erase strokes", "Bright pixels may be darkened too.")
        self.restrict = Button(
            "Choose…",
            "An image of the input's size, white where pixels may change.",
            self._choose_mask,
            session.needs_model,
        )
        self.frames = Number(
            "The most readings that the black-box attack takes.", (1, 10**5), Attack.frames
        )
        self.phase = Number(
            "The most that the phase attack moves a pixel.",
            *((0, math.floor(100 * math.pi) / 100), Attack.phase_rad, "rad", 1, 2),
        )
        self.seed = seed_field("Seeds the attack and the random control.")
        lines = {"Method": self.method, "Target": self.target, "Mask": self.restrict}
        lines |= {"Frames": self.frames, "Phase": self.phase, "Seed": self.seed}
        for name, field in lines.items():
            self.form.addRow(name, field)
        self.form.addRow(self.erase)
        signals = [self.method.currentIndexChanged, self.target.currentIndexChanged]
        signals += [self.erase.clicked, self.frames.edited, self.phase.edited, self.seed.edited]
        for signal in signals:
            signal.connect(lambda *_: self._edited())
        self._show_what_applies()

    def suit(self, loaded: LoadedModel) -> None:
        model = loaded.model
        self.method.offer(attack_names(model.input_mode))
        self.target.offer({"": "any wrong one"} | {label: label for label in model.labels})
        if self._mask is not None and len(self._mask) != model.geometry.input_px:
            self._mask = None
        self._show_what_applies()

    def choices(self, loaded: LoadedModel) -> dict[str, Any]:
        """`Attack`'s arguments, less the images and the budget."""
        return {
            "model": loaded.model,
            "training": loaded.training,
            "method": self.method.key,
            "target": self.target.key or None,
            "mask": self._mask,
            "erase": self.erase.isChecked(),
            "frames": self.frames.whole,
            "phase_rad": self.phase.si,
            "seed": self.seed.whole,
        }

    def fill_in(self, parameters: dict[str, Any]) -> None:
        """From a record, whose model must be the one that is loaded."""
        method_named(parameters["method"])
        self._mask = None if parameters["mask"] is None else np.array(parameters["mask"], bool)
        self.erase.setChecked(parameters["erase"])
        for field, key in ((self.frames, "frames"), (self.phase, "phase_rad"), (self.seed, "seed")):
            field.set_si(parameters[key])
        self.target.choose(parameters["target"] or "")
        self.method.choose(parameters["method"])
        self._edited()

    def _choose_mask(self) -> None:
        session = self._session

        def read(path: Path) -> NDArray[np.bool_] | None:
            loaded, mask = session.loaded, read_mask(path)
            assert loaded is not None
            check_mask(mask, loaded.model)
            return mask

        if self._mask is not None:
            self._use_mask(None)
            return
        pick_path(
            self,
            session,
            _MASK_FILE,
            lambda path: session.file_worker.submit(partial(read, path), self._use_mask),
        )

    def _use_mask(self, mask: NDArray[np.bool_] | None) -> None:
        self._mask = mask
        self._edited()

    def _edited(self) -> None:
        self._show_what_applies()
        self._changed()

    def _show_what_applies(self) -> None:
        method = self.method.key
        self.restrict.setText("Choose…" if self._mask is None else "Remove")
        self.form.setRowVisible(self.frames, method == "black-box")
        self.form.setRowVisible(self.phase, method == "phase")
        self.form.setRowVisible(self.erase, method != "phase")
