"""Small files as other labs save them. Each function writes into the working directory."""

import json
from pathlib import Path

import cv2
import numpy as np

from tests.support import TINY

SIDE = TINY.window_px
LEVELS = np.random.default_rng(0).integers(0, 256, (7, SIDE, SIDE), np.uint8)
# Through curves.csv, these phases give LEVELS.
PHASES_RAD = LEVELS * (2 * np.pi / 256)
CLASSES = np.arange(50, dtype=np.uint8) % 2
IMAGES = (np.random.default_rng(1).random((50, 12, 12)) < 0.05).astype(np.uint8) * 255
IMAGES[CLASSES == 0, 2:10, 4:8] = IMAGES[CLASSES == 1, 4:8, 2:10] = 255
IMAGES[:, 0, 0] = IMAGES[:, -1, -1] = 0
SPLITS = {"train": slice(30), "val": slice(30, 36), "test": slice(36, 50)}


def write_layout(**geometry):
    geometry = TINY.model_dump(mode="json", exclude_defaults=True) | geometry
    layout = {"labels": [1, 2], "detectors": [[0, -8, 4, 4], [0, 4, 4, 4]], "geometry": geometry}
    Path("layout.json").write_text(json.dumps(layout))
    Path("curves.csv").write_text("grey,amplitude,phase_waves\n0,1,0\n255,1,0.99609375")


def write_idx(folder, start="", classes=CLASSES):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, part in (("train", SPLITS["train"]), ("t10k", SPLITS["test"])):
        for kind, array in (("images-idx3", IMAGES[part]), ("labels-idx1", classes[part])):
            head = np.array([2048 + array.ndim, *array.shape], ">u4").tobytes()
            Path(folder, f"{start}{name}-{kind}-ubyte").write_bytes(head + array.tobytes())


def write_rows(path, part=slice(None), header="", order="label,pixels", separator=","):
    columns = {"label": CLASSES, "pixels": IMAGES.reshape(len(IMAGES), -1)}
    table = np.column_stack([columns[name] for name in order.split(",")])[part]
    Path(path).parent.mkdir(exist_ok=True)
    np.savetxt(path, table, "%d", separator, header=header, comments="")


def write_pictures(folder, part=slice(None), suffix=".png"):
    for at in range(50)[part]:
        Path(folder, str(CLASSES[at])).mkdir(parents=True, exist_ok=True)
        write_picture(Path(folder, str(CLASSES[at]), f"{at}{suffix}"), IMAGES[at])


def write_picture(path, values):
    if path.suffix != ".fits":
        cv2.imwrite(str(path), values)
        return
    cards = dict(SIMPLE="T", BITPIX=8, NAXIS=2, NAXIS1=values.shape[1], NAXIS2=len(values))  # noqa: C408
    header = "".join(f"{key:<8}= {value:>20}".ljust(80) for key, value in cards.items()) + "END"
    path.write_bytes(header.ljust(2880).encode() + values.tobytes().ljust(5760, b"\0"))


def write_band(name, span_rad=4.0, first=0):
    """18 frames of one band. It drifts by 0.51 rad, and moves by `span_rad` beyond that."""
    Path("frames").mkdir(exist_ok=True)
    for at, grey in enumerate(range(0, 256, 15)):
        band = 120 + 100 * np.cos(np.arange(120) / 2 + (span_rad / 255 + 0.002) * grey)
        path = Path("frames", name.format(grey=grey + first, at=at, clock=5000 + at))
        write_picture(path, np.tile(band, (20, 1)).astype(np.uint8))
