"""Masks, data sets and sweeps in the forms in which labs have them, each with its right value."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest
import torch

from labctl import InputError, Model, load_dataset
from labctl.workflows import ShowInputs
from labctl.workflows.paths import made_from
from tests.cli import lab_files as lab
from tests.cli.helpers import as_json
from tests.cli.lab_files import CLASSES, IMAGES, LEVELS, PHASES_RAD, SPLITS

MASKS = ("--layout", "layout.json", "--curves", "curves.csv", "--out", "m", "--phase-unit", "rad")
A, B, C = torch.tensor(PHASES_RAD[:3])


def checkpoint():
    layers = {f"phase{at}": one[None] for at, one in enumerate((A, B, C))}
    adam = {"state": {at: {"exp_avg": A} for at in range(3)}, "param_groups": [{"lr": 0.1}]}
    return {"epoch": 9, "optimizer": adam, "model": layers}


@pytest.mark.parametrize(
    "saved",
    [
        lambda: {"stack.10.phase": C, "stack.2.phase": A, "stack.6.phase": B, "gain": A[0]},
        lambda: {"near": A, "middle": B, "far": C},
        lambda: {"block0.front": A, "block0.back": B, "block1.front": C},
        lambda: [torch.nn.Parameter(one) for one in (A, B, C)],
        lambda: torch.exp(1j * torch.stack([A, B, C])),
        checkpoint,
    ],
    ids=["numbered", "named", "blocks", "parameters", "complex stack", "checkpoint"],
)
def test_pytorchs_masks_come_in_the_order_of_their_layers(labctl, saved):
    lab.write_layout()
    torch.save(saved(), "weights.pth")
    as_json(labctl("import", "weights.pth", *MASKS, "--json"))
    assert np.array_equal(Model.load("m").levels, LEVELS[:3])


def test_a_file_that_would_run_code_is_refused_and_runs_none(labctl):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    lab.write_layout()
    torch.save({"phase": A, "extra": MakesAFolder()}, "weights.pt")
    assert "would run code" in " ".join(labctl("import", "weights.pt", *MASKS).err.split())
    assert not Path("ran").exists() and not Path("m").exists()


def medmnist():
    arrays = {f"{name}_images": IMAGES[part] for name, part in SPLITS.items()}
    np.savez("set.npz", **arrays, **{f"{k}_labels": CLASSES[v, None] for k, v in SPLITS.items()})
    return "set.npz"


def rows(**how):
    for name, part in SPLITS.items():
        lab.write_rows(f"rows/bars_{name}.csv", part, **how)
    return "rows"


def torchvision():
    lab.write_idx("data/MNIST/raw")
    for path in list(Path("data/MNIST/raw").iterdir()):
        Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
    return "data"


def second_of_two():
    lab.write_idx("two", "set-digits-", 1 - CLASSES)
    lab.write_idx("two", "set-letters-")
    lab.write_idx("two", "set-mixed-", 1 - CLASSES)
    return "two/set-letters-t10k-labels-idx1-ubyte"


PIXELS = ",".join(f"pixel{at}" for at in range(144))


@pytest.mark.parametrize(
    ("write", "validation"),
    [
        (medmnist, 6),
        (rows, 6),
        (lambda: rows(header=f"label,{PIXELS}"), 6),
        (lambda: rows(header=f"{PIXELS},class", order="pixels,label"), 6),
        (lambda: rows(header=";".join(map(str, range(145))), separator=";"), 6),
        (torchvision, 0),
        (lambda: f"{torchvision()}/MNIST", 0),
        (second_of_two, 0),
    ],
)
def test_a_data_set_keeps_its_own_splits(labctl, write, validation):
    dataset = load_dataset(write(), [0, 1])
    for images, part in (
        (dataset.training, slice(30 + validation)),
        (dataset.test, SPLITS["test"]),
    ):
        assert np.array_equal(images.pixels, IMAGES[part])
        assert np.array_equal(images.classes, CLASSES[part])
    marked = dataset.training.for_validation
    assert ([] if marked is None else np.flatnonzero(marked).tolist()) == [
        *range(30, 30 + validation)
    ]


@pytest.mark.parametrize(
    ("corner", "labels"),
    [(np.arange(50) % 9, np.arange(50) < 3), (np.arange(50) // 25 * 255, CLASSES)],
    ids=["a rare class", "black and white"],
)
def test_a_corners_pixel_is_not_taken_for_the_label(tmp_path, corner, labels):
    table = np.column_stack([corner, IMAGES.reshape(50, -1)[:, 1:], labels])
    np.savetxt(tmp_path / "rows.csv", table, "%d", ",")
    with pytest.raises(InputError, match="its first column or its last"):
        load_dataset(tmp_path / "rows.csv", [0, 1])


def test_one_idx_file_is_known_by_the_content_of_its_whole_set(labctl):
    spec = ShowInputs(data=second_of_two(), labels=("0", "1"), out="i.png")
    before = made_from(spec)
    Path("two/set-digits-train-images-idx3-ubyte").write_bytes(b"")
    assert made_from(spec) == before
    Path("two/set-letters-train-images-idx3-ubyte").write_bytes(b"")
    assert made_from(spec) != before


def test_a_gratings_table_gives_its_phase(labctl):
    lines = [f"{g},{2 + 300 * np.sin(2.6 * g / 255) ** 2:.2f}" for g in range(0, 256, 5)]
    Path("t.csv").write_text("\n".join(["Grey level,1st order power (µW)", *lines]), "utf-8")
    command = ("calibrate", "import", "t.csv", "--flat-amplitude", "--out", "o.csv", "--json")
    for options in ((), ("--columns", "grey,first_order")):
        found = as_json(labctl(*command, *options))
        assert found["phase_range_rad"] == pytest.approx(5.2, abs=0.005)


@pytest.mark.parametrize("options", [(), ("--names", "moving_{level}", "--signal", "5:15")])
def test_bands_in_separate_files_are_paired_by_level(labctl, options):
    lab.write_band("fixed_{grey}.png", 0)
    lab.write_band("moving_{grey}.png")
    Path("frames/fixed_45.png").unlink()
    options += ("--reference-names", "fixed_{level}", "--out", "f.csv", "--json")
    found = as_json(labctl("calibrate", "fit-fringes", "frames", *options))
    assert found["phase_range_rad"] == pytest.approx(4, abs=0.01) and found["flagged"] == [45]
