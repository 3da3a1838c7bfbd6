"""A refused import names its cause, and succeeds once its advice has been followed.

Advice that is an option, or a key for the layout, is taken word for word from the message. Advice
to change a file is followed by `mend`, and the message must hold the words that ask for it.
"""

import json
import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import openpyxl
import pytest
import torch

from labctl import Calibration
from labctl.bench import save_bench_config, simulated_config
from labctl.models.calibration import Provenance
from tests.cli import lab_files as lab
from tests.cli.lab_files import CLASSES, IMAGES, LEVELS, PHASES_RAD, SPLITS
from tests.support import TINY, sigmoid_response

CURVES = "calibrate import t.csv --out o.csv"
MASKS = "--layout layout.json --curves curves.csv --out o.model"
FRINGES = "calibrate fit-fringes frames --out o.csv"
BAND = f"{FRINGES} --signal 0:20"
INPUTS = "inputs --labels 0,1 --out o.png --data"
GOOD = "grey,amplitude,phase_rad\n0,1,0\n128,0.7,1\n255,0.5,3\n"
GRATING = "".join(f"{g},{2 + 300 * np.sin(g / 98) ** 2:.2f}\n" for g in range(0, 256, 5))

_VALUE = r'(?:"[^"]+"|[\w,:-]*[\w-])'
_OPTION = re.compile(
    rf"--(?:names {_VALUE} --reference-names|columns(?= [\w-]+,)|names|levels|data|"
    rf'variables(?= ")|phase-unit|first-level|last-level) {_VALUE}|--flat-amplitude|--wrapped'
)


@dataclass
class Case:
    write: Callable[[], object]
    command: str
    # A pattern that the refusal must hold.
    says: str
    # Changes the files, and may return another command. Without it, the first option is added.
    mend: Callable[[], object] | None = None
    # Each further refusal on the way is true too, and is followed by its option.
    then: tuple[str, ...] = ()


def table(text, says, mend=None, then=(), options=""):
    def write(content=text):
        Path("t.csv").write_text(content, "utf-8")

    if isinstance(mend, str) and mend.startswith("--"):
        return Case(write, f"{CURVES} {options}", says, lambda: f"{CURVES} {mend}", then)
    return Case(write, f"{CURVES} {options}", says, mend and (lambda: write(mend)), then)


def stack(values, says, mended=None, options="", then=()):
    def write(array=values):
        np.save("m.npy", array)

    mend = None if mended is None else lambda: write(mended)
    return Case(write, f"import m.npy {MASKS} {options}", says, mend, then)


def weights(saved, says, mended=None):
    def write(content=saved):
        torch.save(content, "w.pt")

    return Case(
        write, f"import w.pt {MASKS} --phase-unit rad", says, mended and (lambda: write(mended))
    )


def sweep(says, *names, first=0):
    return Case(lambda: [lab.write_band(name, first=first) for name in names], BAND, says)


def write_masks(count, suffix=".png"):
    for at in range(count):
        lab.write_picture(Path(f"{at}{suffix}"), LEVELS[at])
    return f"import {' '.join(f'{at}{suffix}' for at in range(count))} {MASKS}"


def write_workbook():
    book = openpyxl.Workbook()
    for sheet, span in ((book.active, 3), (book.create_sheet("SLM2"), 2)):
        for row in (["grey", "amplitude", "phase_rad"], [0, 1, 0], [255, 1, span]):
            sheet.append(row)
    book.save("t.xlsx")


def write_calibration():
    calibration = Calibration.from_response(sigmoid_response(), TINY)
    replace(calibration, provenance=Provenance(bench="lab")).save("lab.calibration")
    write_masks(2)


def write_bench():
    save_bench_config(simulated_config(geometry=TINY), "bench.toml")
    write_masks(2)


def write_two_bands():
    lab.write_band("fixed_{grey}.png", 0)
    lab.write_band("moving_{grey}.png")


def write_tiff():
    lab.write_band("{grey:03}.png")
    pages = [cv2.imread(str(path), 0) for path in sorted(Path("frames").iterdir())]
    cv2.imwritemulti("sweep.tif", pages)


def write_npz(*names):
    train, test = SPLITS["train"], SPLITS["test"]
    arrays = (IMAGES[train], CLASSES[train], IMAGES[test], CLASSES[test])
    np.savez("d.npz", **dict(zip(names, arrays, strict=True)))


def write_training_and_validation():
    lab.write_pictures("d/train", SPLITS["train"])
    lab.write_pictures("d/val", SPLITS["test"])


def write_unlabelled_test():
    lab.write_rows("d/train.csv")
    lab.write_rows("d/test.csv", order="pixels")


TENSORS = torch.tensor(PHASES_RAD)
STATE = {f"layer{at}.phase": TENSORS[at] for at in range(3)}
HEIGHTS_M = PHASES_RAD[:3] * 0.75e-3 / (2 * np.pi * 0.72)
TWO_MASKS = f"import 0.png 1.png {MASKS}"

CASES = {
    "no headings": table(GOOD.partition("\n")[2], "no header"),
    "no headings, two columns": table("0,0\n255,3", "no header", then=("no amplitude",)),
    "a grating taken for a phase": table(
        GRATING,
        "name it first_order",
        "--columns grey,first_order --flat-amplitude",
        options="--columns grey,phase_rad --flat-amplitude",
    ),
    "degrees taken for radians": table(
        GOOD.replace(",3", ",180"),
        "name the column phase_deg",
        "--columns grey,amplitude,phase_deg",
    ),
    "decibels": table(
        GOOD.replace(",0.", ",-3."),
        "name the column intensity_db",
        "--columns grey,intensity_db,phase_rad",
    ),
    "too few names": table(
        GOOD,
        "Add - to pass over",
        "--columns grey,phase_rad,- --flat-amplitude",
        options="--columns grey,phase_rad --flat-amplitude",
    ),
    "no unit": table(GOOD.replace("_rad", ""), "does not say whether the phase"),
    "no light": table("grey,phase_rad\n0,0\n255,3", "no amplitude"),
    "two lights": table("grey,Power 1,Power 2,phase_rad\n0,1,2,0\n255,2,1,3", "could be the light"),
    "two levels": table("Set GL,Measured GL,amp,phase_rad\n0,2,1,0\n255,250,1,3", "grey level"),
    "an unknown heading": table("grey,Power tap,Signal,phase_rad\n0,1,2,0\n255,2,1,3", "'Signal'"),
    "levels from 1": table("grey,amp,phase_rad\n1,1,0\n256,1,3", "counts from 1"),
    "ten bits": table("grey,amp,phase_rad\n0,1,0\n1020,1,3", "highest level"),
    "levels up to 1": table("grey,amp,phase_rad\n0,1,0\n0.5,1,1\n1,1,3", "run from 0 to 1"),
    "a jump": table("grey,amp,phase_rad\n0,1,0\n99,1,1.5\n199,1,5.5\n255,1,4", "jumps by over π"),
    "decimal commas": table(
        GOOD.replace(".", ","), "with semicolons", GOOD.replace(",", ";").replace(".", ",")
    ),
    "thousands": table(
        "grey;power;phase_rad\n0;980;0\n255;1.253;3",
        "save the numbers without it",
        "grey;power;phase_rad\n0;980;0\n255;1253;3",
    ),
    "a word": table(GOOD.replace("0.7", "high"), "line 3.*Correct it", GOOD),
    "a short row": table(GOOD.replace("0.7,1", "0.7"), "line 3 has no phase_rad. Fill", GOOD),
    "a repeat": table(GOOD + "128,0.6,1\n", "appears twice.*Average", GOOD),
    "an empty column": table(
        "grey,amplitude,phase_rad\n0,,0\n255,,3",
        "fewer than two readings.*a - in --columns",
        "--columns grey,-,phase_rad",
        then=("no amplitude",),
    ),
    "doubled tabs and a missed reading": table(
        "0\t\t1\t0\n85\t\t\t1\n170\t0.7\t2\n255\t0.5\t3",
        "line 2.*Write NaN",
        "0\t\t1\t0\n85\t\tNaN\t1\n170\t0.7\t2\n255\t0.5\t3",
        options="--columns grey,amplitude,phase_rad",
    ),
    "two sheets": Case(
        write_workbook,
        command := CURVES.replace("t.csv", "t.xlsx"),
        "SLM2.*Choose one with --sheet",
        lambda command=command: f"{command} --sheet SLM2",
    ),
    "text called a workbook": Case(
        lambda: Path("t.xls").write_text(GOOD),
        CURVES.replace("t.csv", "t.xls"),
        "rename it to .txt",
        lambda: CURVES.replace("t.csv", str(Path("t.xls").rename("t.txt"))),
    ),
    "phases": stack(PHASES_RAD[:3], "If they are phases"),
    "complex masks": stack(np.exp(1j * PHASES_RAD[:3]), "is complex"),
    "levels from 1 in masks": stack(LEVELS[:3] + 1.0, "Subtract 1", LEVELS[:3]),
    "heights": stack(HEIGHTS_M, "blank.*heights", PHASES_RAD[:3], then=("If they are phases",)),
    "heights in radians": stack(HEIGHTS_M, "blank.*heights", PHASES_RAD[:3], "--phase-unit rad"),
    "two layers": stack(LEVELS[:2], "3 layers, but there are 2"),
    "six layers": stack(LEVELS[:6], "3 layers, but there are 6"),
    "a stack of seven": stack(LEVELS, "7 masks.*at most 6", LEVELS[:6], then=("are 6 masks",)),
    "seven files": Case(
        lambda: write_masks(7),
        f"import {' '.join(f'{at}.png' for at in range(7))} {MASKS}",
        "7 masks(?!.*gaps_m).*at most 6",
        lambda: write_masks(3),
    ),
    "two layers on a calibrated bench": Case(
        write_calibration,
        TWO_MASKS.replace("curves.csv", "lab.calibration"),
        "a table in place of lab.calibration",
        lambda: TWO_MASKS,
        then=("are 2 masks",),
    ),
    "two layers on a bench file": Case(
        write_bench,
        f"{TWO_MASKS} --geometry bench.toml",
        "leave --geometry out",
        lambda: TWO_MASKS,
        then=("are 2 masks",),
    ),
    "another panel": stack(np.zeros((3, 96, 128), np.uint8), "must be square"),
    "masks as FITS": Case(
        lambda: write_masks(3, ".fits"),
        f"import 0.fits 1.fits 2.fits {MASKS}",
        "format that labctl does not read.*PNG",
        lambda: write_masks(3),
    ),
    "a whole model": weights(torch.nn.Linear(2, 2), r"run code.*state_dict\(\)", STATE),
    "other tensors": weights(STATE | {"kernel": TENSORS[3]}, "If only some are masks"),
    "no signal": Case(
        lambda: lab.write_band("{grey}.png"), FRINGES, "--signal FIRST:END", lambda: BAND
    ),
    "two bands": Case(write_two_bands, FRINGES, "signal band and the reference band"),
    "repeats": sweep("are repeats", "a_{grey}.png", "b_{grey}.png", "c_{grey}.png"),
    "a copy of the sweep": sweep("both have level", "f{grey}.png", "f{grey} - Copy.png"),
    "two numbers": sweep("Which number", "f{grey}_{at}.png"),
    "frames from 1": sweep("numbered from 1", "f{grey}.png", first=1),
    "frames as FITS": Case(
        lambda: lab.write_band("f{grey}.fits"),
        BAND,
        r"18 \.fits files.*PNG",
        lambda: lab.write_band("f{grey}.png"),
    ),
    "one TIFF": Case(write_tiff, BAND.replace("frames", "sweep.tif"), "has 18 pages"),
    "two IDX sets": Case(
        lambda: [lab.write_idx("d", start) for start in ("a-", "b-")],
        f"{INPUTS} d",
        "several data sets.*a-train-images.*b-train-images",
    ),
    "two of torchvision's sets": Case(
        lambda: [lab.write_idx(f"d/{name}/raw") for name in ("MNIST", "KMNIST")],
        f"{INPUTS} d",
        "several data sets.*KMNIST.*MNIST",
    ),
    "other names in an archive": Case(
        lambda: write_npz("a", "b", "c", "d"),
        f"{INPUTS} d.npz",
        "holds a, b, c, d.*as x_train",
        lambda: write_npz("x_train", "y_train", "x_test", "y_test"),
    ),
    "one table of rows": Case(lambda: lab.write_rows("d/all.csv"), f"{INPUTS} d", "no pair"),
    "rows without labels": Case(
        write_unlabelled_test,
        f"{INPUTS} d",
        "no label.*a single file",
        lambda: f"{INPUTS} d/train.csv",
    ),
    "labels that stand last": Case(
        lambda: lab.write_rows("d/all.csv", order="pixels,label"),
        f"{INPUTS} d/all.csv",
        'first line .* or "pixels,label"',
        lambda: lab.write_rows("d/all.csv", header="pixels,label", order="pixels,label"),
    ),
    "no test folder": Case(write_training_and_validation, f"{INPUTS} d", "none called test"),
    "only a validation folder": Case(
        write_training_and_validation,
        f"{INPUTS} d",
        "rename it to test",
        lambda: Path("d/val").rename("d/test"),
    ),
    "images as FITS": Case(
        lambda: lab.write_pictures("d", suffix=".fits"),
        f"{INPUTS} d",
        r"50 \.fits files.*PNG",
        lambda: lab.write_pictures("d"),
    ),
    "no class folders": Case(
        lambda: lab.write_pictures("d"),
        f"{INPUTS} d/0",
        "each class into a folder",
        lambda: (shutil.rmtree("d/0"), lab.write_pictures("d/0")),
    ),
}


def followed(command, said):
    """The command once the first piece of advice that can be copied has been taken."""
    if option := _OPTION.search(said):
        return f"{command} {option[0]}"
    geometry = re.search(r'"geometry": (\{.*?\})', said)
    assert geometry, f"There is no advice in: {said}"
    lab.write_layout(**json.loads(geometry[1]))
    return command


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_advice_of_a_refusal_works(labctl, case):
    def refusal(command, pattern):
        result = labctl(*shlex.split(command))
        said = " ".join(result.err.split())
        assert result.code and re.search(pattern, said), said
        assert not list(Path().glob("o.*"))
        return said

    lab.write_layout()
    case.write()
    said = refusal(command := case.command, case.says)
    if case.mend is None:
        command = followed(command, said)
    elif isinstance(changed := case.mend(), str):
        command = changed
    for pattern in case.then:
        command = followed(command, refusal(command, pattern))
    result = labctl(*shlex.split(command))
    assert result.code == 0, f"{command}: {result.err}"
