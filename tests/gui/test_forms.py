"""A form holds any job's values as they are, and refuses what the job would."""

from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import Field

from gui.forms.spec_form import SpecForm
from labctl import workflows as w
from labctl.workflows import fields
from tests.workflows.cases import LINES, spec_from_command

pytestmark = pytest.mark.gui


class Everything(w.Job):
    """With no `run`, it is listed nowhere."""

    count: int = Field(gt=2, lt=9)
    wavelength_m: float = Field(default=532e-9, gt=0)
    shift_px: int = -3
    order: Literal[1, 2] | None = None
    wrapped: bool | None = None
    budgets: Annotated[tuple[int, ...], fields.COMMAS] = (1, 2)
    tables: tuple[Path, ...] = ()
    model: fields.OptionalModel = None


def form_of(desk, kind):
    return SpecForm(desk.session, kind, *kind.model_fields)


def test_every_job_comes_back_from_its_form_unchanged(desk, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    specs = [spec_from_command(monkeypatch, kind) for kind in LINES if kind is not w.RunSweep]
    odd = {"wavelength_m": 1.23456789e-7, "order": 2, "wrapped": False, "tables": ["a", "b"]}
    for spec in (*specs, Everything(count=8, **odd)):
        form = form_of(desk, type(spec))
        form.set_value(spec)
        assert not form.problem and type(spec)(**form.value()) == spec


def test_what_is_typed_is_checked_by_the_declaration(desk):
    form = form_of(desk, Everything)
    assert form.problem == "Fill in “Count”." and form["count"].maximum() == 8
    desk.type(form["count"], 3)
    assert Everything(**form.value()) == Everything(count=3)
    assert form.lines("wavelength_m")[0][0] == "Wavelength (m)"
    for wrong in ("0", "nan", "inf", "0,5", "[1"):
        desk.type(form["wavelength_m"], wrong)
        assert form.problem.startswith("Wavelength: ")
    for name, text in (("wavelength_m", "6.33e-7"), ("budgets", "5, 10"), ("shift_px", "")):
        desk.type(form[name], text)
    desk.type(form["model"].line, '"a b.model"')
    typed = {"wavelength_m": 633e-9, "budgets": (5, 10), "model": "a b.model"}
    assert Everything(**form.value()) == Everything(count=3, **typed)
