"""One panel's curves, from the one or two tables that a lab has of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from labctl.core import files
from labctl.core.errors import InputError
from labctl.core.options.tables import TableOptions
from labctl.data.headings import FIRST_ORDER, LIGHTS, PHASES
from labctl.data.tables import IMPORT, Column, example_names, read_columns
from labctl.optics.grating import phase_from_first_order
from labctl.optics.response import GREYS, Response, interpolated

RAD_PER_UNIT = {"rad": 1.0, "deg": np.pi / 180, "pi": np.pi, "waves": 2 * np.pi}

_MOST_SPAN_RAD = 10 * np.pi
# A meter's reading, less its dark one, may fall this far below zero, as a share of the largest.
_NOISE_SHARE = 0.02
# Two columns hold the same curve if they differ by no more than rounding does.
_SAME_AMPLITUDE, _SAME_RAD = 0.02, 0.05
_TAKEN_AS = {
    "amplitude": "the amplitude",
    "intensity": "the intensity, whose root is the amplitude",
    "intensity_db": "the intensity in decibels",
    "rad": "the phase in radians",
    "deg": "the phase in degrees",
    "pi": "the phase in units of π",
    "waves": "the phase in waves",
    FIRST_ORDER: "the power in a binary grating's first order",
}

# Grey levels in rising order, and the value at each.
Curve = tuple[NDArray[np.float64], NDArray[np.float64]]


@dataclass(frozen=True)
class ImportedCurves:
    """The curves, the points that they were drawn through, and in words what became what."""

    response: Response
    amplitude: Curve
    phase_rad: Curve
    taken: list[str]
    warnings: list[str]


def is_table(path: Path) -> bool:
    """Whether curves at this path are a lab's table, and no calibration."""
    # MATLAB's newer files are HDF5, as a calibration is.
    return path.is_file() and (path.suffix.lower() == ".mat" or not h5py.is_hdf5(path))


def read_curves(*paths: Path) -> Response:
    """From tables that leave no question open."""
    return import_curves(paths, TableOptions()).response


def import_curves(paths: Sequence[Path], options: TableOptions) -> ImportedCurves:
    """The brightest level gets amplitude 1. The options settle what a file leaves open."""
    for flag, given in (("--columns", options.columns), ("--sheet", options.sheets)):
        if given and len(given) != len(paths):
            raise InputError(f"Give {flag} once for each file, in the same order.")
    check_phase_unit(options.phase_unit)
    columns = []
    for at, path in enumerate(paths):
        names = options.columns[at].split(",") if options.columns and options.columns[at] else None
        columns += read_columns(path, names, options.sheets[at] or None if options.sheets else None)
    reader = _Reader(columns, options, " and ".join(map(str, dict.fromkeys(paths))))
    amplitude = reader.amplitude()
    phase_rad = reader.phase_rad(amplitude)
    response = Response(np.maximum(interpolated(*amplitude), 0), interpolated(*phase_rad))
    said = (list(dict.fromkeys(lines)) for lines in (reader.taken, reader.warnings))
    return ImportedCurves(response, amplitude, phase_rad, *said)


def check_phase_unit(unit: str | None) -> None:
    if unit not in (None, *RAD_PER_UNIT):
        raise InputError(f"There is no phase unit '{unit}'. Choose rad, deg, pi or waves.")


def write_curves(response: Response, path: Path) -> None:
    rows = np.column_stack([GREYS, response.amplitude, response.phase_rad])
    with files.replacing(path) as scratch:
        header = "grey,amplitude,phase_rad"
        np.savetxt(scratch, rows, ("%d", "%.9f", "%.9f"), ",", header=header, comments="")


class _Reader:
    def __init__(self, columns: list[Column], options: TableOptions, source: str) -> None:
        self._columns, self._options, self._source = columns, options, source
        self.taken: list[str] = []
        self.warnings: list[str] = []

    def amplitude(self) -> Curve:
        if self._options.flat_amplitude:
            self.taken.append("The amplitude is taken to be the same at every level.")
            return np.array([0.0, 255.0]), np.ones(2)
        alone = " If the panel changes only the phase, add --flat-amplitude."
        first, *others = self._offered(LIGHTS, "amplitude or intensity", alone)
        curve = self._amplitude_of(first)
        for other in others:
            gap = interpolated(*curve) - interpolated(*self._amplitude_of(other))
            if np.abs(gap).max() > _SAME_AMPLITUDE:
                raise _which(first, other, "light")
        self._tell(first, first.quantity, curve[0])
        return curve

    def phase_rad(self, amplitude: Curve) -> Curve:
        first, *others = self._offered(PHASES, "phase")
        if first.quantity == FIRST_ORDER:
            if others:
                raise _which(first, others[0], "first order")
            return self._phase_of_grating(first, amplitude)
        others = [other for other in others if other.quantity != FIRST_ORDER]
        stated, given = first.quantity.partition("_")[2], self._options.phase_unit
        title, unit = first.grid.sheet.title, given or stated
        if not unit:
            raise InputError(
                f"{title} does not say whether the phase in {first.label} is in radians, degrees, "
                f"units of π or waves. Put the unit in its heading, as in phase_rad, or give "
                f"{IMPORT} --phase-unit rad, deg, pi or waves."
            )
        if stated not in ("", unit):
            raise InputError(
                f"{title} says that its phase is in {stated}, but --phase-unit is {given}. "
                "If the heading is wrong, name the column with --columns."
            )
        greys, phases_rad = self._phase_of(first, unit)
        for other in others:
            its_greys, its_rad = self._phase_of(other, other.quantity.partition("_")[2] or unit)
            if not np.array_equal(greys, its_greys):
                raise _which(first, other, "phase")
            # One may be the other, wrapped or shifted.
            turns = np.exp(1j * (phases_rad - its_rad))
            if np.abs(np.angle(turns / turns[0])).max() > _SAME_RAD:
                raise _which(first, other, "phase")
            if np.ptp(its_rad) > np.ptp(phases_rad) + _SAME_RAD:
                first, phases_rad = other, its_rad
                unit = other.quantity.partition("_")[2] or unit
        if np.ptp(phases_rad) > _MOST_SPAN_RAD:
            raise InputError(
                f"{title}: the phase in {first.label} spans {np.ptp(phases_rad):.0f} rad, which no "
                "panel reaches. If it is in degrees, name the column phase_deg. If it is the "
                "power that a grating diffracts, name it first_order."
            )
        self._tell(first, unit, greys)
        mended = _unwrapped((greys, phases_rad), self._options.wrapped, title)
        if not np.allclose(mended, phases_rad):
            self.taken.append("The phase was wrapped, and has been unwrapped.")
        return greys, mended - 2 * np.pi * np.ceil(mended[0] / (2 * np.pi) - 0.5)

    def _phase_of_grating(self, column: Column, amplitude: Curve) -> Curve:
        greys, powers = self._by_level(column, column.values())
        amplitudes = np.interp(greys, GREYS, interpolated(*amplitude))
        try:
            phases_rad = phase_from_first_order(greys, powers, amplitudes)
        except InputError as error:
            raise InputError(f"{column.grid.sheet.title}, {column.label}: {error}") from error
        self._tell(column, FIRST_ORDER, greys)
        self.taken.append("A grating does not tell the phase's sign, so it is taken to rise.")
        return greys, phases_rad

    def _offered(self, kind: Sequence[str], what: str, advice: str = "") -> list[Column]:
        found = [column for name in kind for column in self._columns if column.quantity == name]
        if not found:
            raise InputError(
                f"There is no {what} in {self._source}. If a second file has it, give both to "
                f"{IMPORT}. If a column has it under another name, add --columns.{advice}"
            )
        return found

    def _amplitude_of(self, column: Column) -> Curve:
        light = column.values()
        if column.quantity == "intensity_db":
            light = 10 ** ((light - light.max()) / 10)
        if light.min() < -_NOISE_SHARE * max(light.max(), 0):
            raise InputError(
                f"{column.place(int(light.argmin()))}: the {column.quantity} is negative. "
                "If it is in decibels, name the column intensity_db."
            )
        if not light.any():
            raise InputError(f"{column.grid.sheet.title}: every {column.quantity} is zero.")
        if light.min() < 0:
            self.warnings.append(f"Values just below zero in {column.label} are taken as zero.")
        root = 1 if column.quantity == "amplitude" else 0.5
        return self._by_level(column, (light.clip(0) / light.max()) ** root)

    def _phase_of(self, column: Column, unit: str) -> Curve:
        return self._by_level(column, column.values().clip(-1e9, 1e9) * RAD_PER_UNIT[unit])

    def _by_level(self, column: Column, values: NDArray[np.float64]) -> Curve:
        written = column.greys()
        greys = written if column.grey_at is None else self._levels(column, written)
        known, firsts, which = np.unique(greys, return_index=True, return_inverse=True)
        if (clashes := values != values[firsts][which]).any():
            at = int(clashes.argmax())
            raise InputError(
                f"{column.place(at)}: grey level {written[at]:g} appears twice, with different "
                "values. Average the repeats, or give each sweep a file of its own."
            )
        if len(known) < 2:
            raise InputError(f"{column.grid.sheet.title} has one grey level. A curve needs two.")
        return known, values[firsts]

    def _levels(self, column: Column, written: NDArray[np.float64]) -> NDArray[np.float64]:
        first, last = self._options.first_level, self._options.last_level
        if last is not None and last <= first:
            raise InputError("--last-level must be above --first-level.")
        greys = (written - first) * (1 if last is None else 255 / (last - first))
        least, most = written.min(), written.max()
        if last is None and most <= 1 and len(set(written)) > 2:
            raise InputError(
                f"{column.grid.sheet.title}: the grey levels run from {least:g} to {most:g}. "
                f"If 1 stands for level 255, give {IMPORT} --last-level 1."
            )
        if (outside := (greys < -0.5) | (greys > 255.5)).any():
            at = int(outside.argmax())
            if written[at] < first:
                advice = "Check --first-level." if first else "Is that the right column?"
            elif least >= 1 and most == 256:
                advice = f"If the table counts from 1, give {IMPORT} --first-level 1."
            else:
                top = 256 if most == 256 else 2 ** int(np.ceil(np.log2(most + 1))) - 1
                advice = (
                    f"Delete that row or, if {top} is the panel's highest level, give {IMPORT} "
                    f"--last-level {top}."
                )
            raise InputError(
                f"{column.place(at)}: grey level {written[at]:g} is not from {first} to "
                f"{first + 255 if last is None else last}. {advice}"
            )
        return greys

    def _tell(self, column: Column, what: str, greys: NDArray[np.float64]) -> None:
        sheet = column.grid.sheet
        name = sheet.path.name + (f" [{sheet.name}]" if sheet.name else "")
        at = column.grey_at
        levels = "its rows are" if at is None else f"{column.grid.label(at)} has"
        self.taken += [
            f"{name}: {levels} {len(greys)} grey levels, from {greys[0]:g} to {greys[-1]:g}.",
            f"{name}: {column.label} is {_TAKEN_AS[what]}.",
        ]
        if column.missed:
            numbers = ", ".join(str(row.number) for row in column.missed[:8])
            more = f" and {len(column.missed) - 8} more" if column.missed[8:] else ""
            self.warnings.append(
                f"{name}: {column.label} has no reading in {'line' if sheet.separator else 'row'} "
                f"{numbers}{more}. The curve is interpolated there."
            )
        if greys[-1] < 254.5:
            self.warnings.append(
                f"{name} stops at grey level {greys[-1]:g}, short of 255. "
                "The levels above it are given its last values."
            )
        if greys[0] >= 1:
            advice = " If it counts from 1, add --first-level 1." if greys[0] == 1 else ""
            self.warnings.append(
                f"{name} starts at grey level {greys[0]:g}. The levels below it are given its "
                f"first values.{advice}"
            )


def _which(one: Column, other: Column, what: str) -> InputError:
    ours, theirs = one.grid.sheet, other.grid.sheet
    if one.grid is other.grid:
        choices = " or ".join(f"--columns {example_names(one.grid, c.at)}" for c in (one, other))
        return InputError(
            f"{ours.title}: both {one.label} and {other.label} could be the {what}, and they "
            f"differ. Choose one with {IMPORT} and {choices}"
        )
    is_one_file = ours.path == theirs.path
    remedy = "Choose one with --sheet" if is_one_file else "Leave one out with a - in --columns"
    return InputError(
        f"Both {ours.title} and {theirs.title} have the {what}, and they differ. {remedy}."
    )


def _unwrapped(curve: Curve, wrapped: bool | None, path: str) -> NDArray[np.float64]:
    """A step of over π is a wrap, or a true step between levels that lie far apart."""
    greys, written = curve
    mended = np.unwrap(written)
    jumps = np.abs(np.diff(written)) > np.pi
    if wrapped is not None or not jumps.any():
        return mended if wrapped else written
    if (np.diff(greys)[jumps] <= 16).all() and (np.abs(np.diff(mended)[jumps]) < np.pi / 2).all():
        return mended
    if _is_monotonic(written) or np.ptp(written) > 2.02 * np.pi:
        return written
    if _is_monotonic(mended):
        return mended
    at = int(jumps.argmax())
    raise InputError(
        f"{path}: the phase jumps by over π from grey level {greys[at]:g} to {greys[at + 1]:g}. "
        f"Say whether that is a wrap, with {IMPORT} and --wrapped or --unwrapped."
    )


def _is_monotonic(phases_rad: NDArray[np.float64]) -> bool:
    """But for ripples."""
    steps = np.diff(phases_rad)
    return bool(steps.min() > -0.3 or steps.max() < 0.3)
