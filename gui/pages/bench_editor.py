"""A form for the bench file. Each driver's fields come from its own back end."""

import shutil
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomli_w
from PySide6 import QtWidgets

from gui import theme
from gui.dialogs import FileKind, pick_path
from gui.forms.typed import OptionLine, first_problem, typed_values
from gui.jobs import explain
from gui.pages.plane_forms import PlaneList
from gui.session import Session
from gui.widgets.beam_path import BeamPath
from gui.widgets.fields import Button, Choice, Line, Number, Text, explain_with
from gui.widgets.layouts import Group, column, holder, row, scrolling
from labctl.bench import BenchConfig, build_bench, save_bench_config
from labctl.bench.opening import driver_names, find_backend
from labctl.bench.templates import TEMPLATES
from labctl.core import files
from labctl.core.errors import InputError, LabctlError
from labctl.core.geometry import Geometry
from labctl.core.planes import MOST_LAYERS
from labctl.devices.operator import ALL_OPTICS, optics_of

_SAVE = FileKind("Save the bench file", "save", "benches", ("Bench files (*.toml)",), "toml")
_PRESETS = ("ideal", "typical", "harsh", "rough", "restless")
_ROLES = {
    **{f"slm{index}": "slm" for index in range(MOST_LAYERS + 1)},
    **{name: name for name in ("camera", "meter", "shutter", "operator")},
    **dict.fromkeys(map(str, ALL_OPTICS), "mount"),
}
# The label, the tooltip, the limits, and the unit with its size and decimals.
_GEOMETRY: dict[str, tuple[Any, ...]] = {
    "wavelength_m": ("Wavelength", "The laser's.", (200, 3000), "nm", 1e-9, 1),
    "beam_diameter_m": ("Beam diameter", "At 1/e² of the peak.", (0.1, 100), "mm", 1e-3, 2),
    "pitch_m": (
        "Pixel pitch",
        "Of the SLMs, unless a plane has its own.",
        (1, 1000),
        "µm",
        1e-6,
        2,
    ),
    "fill_factor": ("Fill factor", "The open share of a pixel's area.", (1, 100), "%", 0.01, 1),
    "input_px": ("Input side", "Of the image, in neurons; even.", (8, 4096), "px", 1, 0),
    "window_px": ("Mask side", "Of the masks, in neurons; even.", (8, 4096), "px", 1, 0),
    "detector_px": ("Detector side", "In the last layer's neurons.", (1, 100), "px", 1, 0),
}


class DeviceForm(Group):
    def __init__(self, name: str, table: dict[str, Any] | None, edited: Callable[[], None]) -> None:
        self._name, self._role, self._edited = name, _ROLES[name], edited
        drivers = {driver: driver for driver in driver_names(self._role)}
        optional = {} if self._role in ("slm", "camera") else {"": "none"}
        self.driver = Choice("The driver that works this device.", optional | drivers)
        super().__init__(name, ("Driver", self.driver))
        self.fields: dict[str, OptionLine] = {}
        # What was typed is kept when another driver is tried.
        self._typed = dict(table or {})
        self.driver.choose(self._typed.get("driver", ""))
        self._build()
        self.driver.currentIndexChanged.connect(self._build)
        self.driver.currentIndexChanged.connect(lambda: edited())

    @property
    def problem(self) -> str:
        return first_problem(self._name, self.fields)

    def table(self) -> dict[str, Any] | None:
        return {"driver": self.driver.key, **typed_values(self.fields)} if self.driver.key else None

    def _build(self) -> None:
        self._typed |= {key: line.text() for key, line in self.fields.items()}
        self.fields = {}
        while self.form.rowCount() > 1:
            self.form.removeRow(1)
        if not self.driver.key:
            return
        options = find_backend(self._role, self._name, self.driver.key).options
        for key, info in options.model_fields.items():
            line = self.fields[key] = OptionLine(key, info, self._typed.get(key), self._edited)
            self.add((line.label, line))


class BenchEditor(QtWidgets.QDialog):
    def __init__(
        self,
        parent: QtWidgets.QWidget,
        session: Session,
        config: BenchConfig,
        path: Path | None,
        saved: Callable[[Path], None],
    ) -> None:
        super().__init__(parent.window())
        self.setWindowTitle(f"Bench file: {path.name if path else 'new'}")
        self._session, self._saved = session, saved
        self.name = Line(
            "Calibrations carry this name.", config.name, check=lambda t: "" if t else "Name it."
        )
        self.problem = Text()
        self.problem.tint(theme.BAD)
        tables = {name: table.model_dump() for _, name, table in config.devices()}
        # A panel that is added is most likely driven as the first one is.
        spare = {"driver": config.slm0.driver}
        self.devices = {
            name: DeviceForm(name, tables.get(name, spare if role == "slm" else None), self._check)
            for name, role in _ROLES.items()
        }
        self.planes, self.diagram = PlaneList(config.geometry, self._check), BeamPath()
        self.template = Choice("Start from a layout.", {"": "Layouts…"} | {t: t for t in TEMPLATES})
        self.template.activated.connect(self._take_template)
        mounts = [self.devices[optic] for optic in ALL_OPTICS]
        others = [form for form in self.devices.values() if form not in mounts]
        self.tabs = QtWidgets.QTabWidget(documentMode=True)
        self.tabs.addTab(scrolling(self.planes), "Planes")
        for title, groups in (
            ("Light and sizes", self._geometry_groups()),
            ("Devices", others),
            ("Mounts", mounts),
            ("Angles and simulation", self._other_groups(config)),
        ):
            halves = (column(*groups[side::2], None) for side in (0, 1))
            self.tabs.addTab(scrolling(holder(row(*((half, 1) for half in halves)))), title)
        self._show_sizes(config.geometry)

        def needs() -> str:
            return self.problem.text() or session.needs_no_job()

        self.save_as = Button("Save as…", "Write a new file.", self._ask_where, needs)
        self.save = Button(
            "Save",
            "Write the file. The old one, with its comments, is kept as .bak.",
            lambda: self._write(path) if path else self._ask_where(),
            needs,
        )
        buttons = row(
            None, Button("Cancel", "Change nothing.", self.reject), self.save_as, self.save
        )
        top = row(Text("Name", False), (self.name, 1), self.template)
        layout = column(top, self.diagram, (self.tabs, 1), self.problem, buttons)
        layout.setContentsMargins(10, 10, 10, 10)
        self.setLayout(layout)
        self.resize(900, 640)
        self.name.textChanged.connect(self._check)
        for number in self.findChildren(Number):
            number.edited.connect(self._check)
        session.changed.connect(self._check)
        self._check()

    def geometry_value(self) -> Geometry:
        sizes = {key: field.get() for key, field in self.sizes.items()}
        # A training may choose the sizes that nobody has given.
        sizes = dict(pair for pair in sizes.items() if pair not in self._open_sizes.items())
        panel = {"panel_shape": [side.whole for side in self.panel]}
        return Geometry.parse({**sizes, **panel, **self.planes.values()}, "The geometry")

    def value(self) -> BenchConfig:
        geometry = self.geometry_value()
        forms = {name: self.devices[name] for name in _devices_of(geometry)}
        tables = {name: table for name, form in forms.items() if (table := form.table())}
        angles = {optic: self.angles[optic] for optic in optics_of(geometry)}
        chosen = {"preset": self.preset.key, "seed": self.seed.whole}
        simulated = any(table["driver"] == "simulated" for table in tables.values())
        values = {
            "name": self.name.text().strip(),
            "geometry": geometry,
            "simulation": self._further_keys() | (chosen if simulated else self._first_choice),
            "angles_deg": {o: f.si for o, f in angles.items() if f.get() is not None},
            "mounts": {name: table for name, table in tables.items() if name in ALL_OPTICS},
            **{name: table for name, table in tables.items() if name not in ALL_OPTICS},
        }
        return BenchConfig.parse(values, "This bench")

    def _geometry_groups(self) -> list[Group]:
        self.sizes = {
            key: Number(tip, limits, None, *unit)
            for key, (_, tip, limits, *unit) in _GEOMETRY.items()
        }
        self.panel = [Number("Even.", (8, 4096), None, "px") for _ in range(2)]
        lines = [(_GEOMETRY[key][0], field) for key, field in self.sizes.items()]
        lines += zip(("Panel rows", "Panel columns"), self.panel, strict=True)
        return [Group("Light and panels", *lines[:4], *lines[7:]), Group("Sizes", *lines[4:7])]

    def _show_sizes(self, geometry: Geometry) -> None:
        self._open_sizes = {key: getattr(geometry, key) for key in geometry.open_sizes}
        for key, field in self.sizes.items():
            field.set_si(getattr(geometry, key))
        for field, side in zip(self.panel, geometry.panel_shape, strict=True):
            field.set_si(side)

    def _take_template(self) -> None:
        if geometry := TEMPLATES.get(self.template.key):
            self._show_sizes(geometry)
            self.planes.display(geometry)
            self._check()

    def _other_groups(self, config: BenchConfig) -> list[Group]:
        tip = "Where this optic stands on its own scale, if it has no motor."
        self.angles = {
            optic: Number(tip, (-360, 360), config.angles_deg.get(optic), "°", 1, 1, "not known")
            for optic in ALL_OPTICS
        }
        self.preset = Choice("How well the simulated bench is built.", _PRESETS)
        self.preset.choose(config.simulation.get("preset", ""))
        seed = config.simulation.get("seed", 0)
        self.seed = Number("Draws the simulated bench's faults.", (0, 2**32 - 1), seed)
        # A bench with no simulated device keeps these two as its file had them.
        self._first_choice = {k: v for k, v in config.simulation.items() if k in ("preset", "seed")}
        further = {k: v for k, v in config.simulation.items() if k not in self._first_choice}
        self.further = QtWidgets.QPlainTextEdit(tomli_w.dumps(further))
        self.further.setPlaceholderText('nights = 1\nmishaps = [{kind = "laser-off", at = 400}]')
        explain_with(self.further, "Any other keys of the bench file's [simulation] table.")
        self.further.textChanged.connect(self._check)
        simulation = (("Preset", self.preset), ("Seed", self.seed), ("More", self.further))
        self._angles = Group("Angles", *self.angles.items())
        return [self._angles, Group("For simulated devices", *simulation)]

    def _further_keys(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.further.toPlainText())
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"The simulation's other keys are not valid TOML: {error}.") from None

    def _check(self) -> None:
        problem = self.name.problem or self.planes.problem
        try:
            if not problem:
                problem = self._follow(self.geometry_value())
            if not problem:
                self.value()
        except LabctlError as error:
            problem = str(error)
        self.problem.setText(problem)
        self.save.refresh()
        self.save_as.refresh()

    def _follow(self, geometry: Geometry) -> str:
        """Offer the devices that this geometry has, and give the first one's problem."""
        self.diagram.geometry_shown, present = geometry, _devices_of(geometry)
        self.diagram.update()
        for name, form in self.devices.items():
            form.setVisible(name in present)
        for optic, field in self.angles.items():
            self._angles.form.setRowVisible(field, optic in present)
        return next(filter(None, (self.devices[name].problem for name in present)), "")

    def _ask_where(self) -> None:
        pick_path(self, self._session, _SAVE, self._write, "bench.toml")

    def _write(self, path: Path) -> None:
        config = self.value()

        def write() -> None:
            build_bench(config)  # This checks what no single field can, and touches nothing.
            if path.is_file():
                # The first copy is the one with the comments, so a second save must not cost it.
                files.set_aside(backup := path.with_name(f"{path.name}.bak"))
                shutil.copyfile(path, backup)
            save_bench_config(config, path, overwrite=True)

        def done(_: None) -> None:
            self._saved(path)
            self.accept()

        def failed(error: Exception) -> None:
            self.setEnabled(True)
            self.problem.setText(explain(error))

        self.setEnabled(False)
        self._session.file_worker.submit(write, done, failed)


def _devices_of(geometry: Geometry) -> list[str]:
    singles = [name for name, role in _ROLES.items() if name == role]
    return [*(f"slm{slm}" for slm in range(geometry.slm_count)), *singles, *optics_of(geometry)]
