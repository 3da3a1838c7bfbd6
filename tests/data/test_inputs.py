"""Images as labs save them, and those that cannot work."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import labctl
from labctl import workflows as w
from labctl.data import load_dataset
from labctl.data.input_checks import blank_warnings, looks_of, unlike_warnings
from labctl.reports.input_figures import first_inputs
from tests.support import random_model

BAR = np.zeros((28, 28), bool)
BAR[10:17, 3:25] = True


def write_bars(folder, paint, suffix="png"):
    for label, bar in (("a", BAR), ("b", BAR.T)):
        (folder / label).mkdir()
        for n in range(5):
            Image.fromarray(paint(bar)).save(folder / label / f"{n}.{suffix}")
    return folder


def inked(ink, paper, kind="u1"):
    return lambda bar: np.where(bar[..., None], ink, paper).astype(kind).squeeze()


@pytest.mark.parametrize(
    ("paint", "suffix"),
    [
        (inked(1023, 5, "u2"), "tif"),
        (inked(3900, 100, "u2"), "png"),
        (inked([0, 0, 0, 255], [0, 0, 0, 0]), "png"),
        (inked([255, 255, 255, 255], [255, 255, 255, 0]), "png"),
        (inked([255, 0, 0, 255], [255, 255, 255, 0]), "png"),
        (inked([0, 255], [0, 0]), "png"),
        (inked([255, 0, 0], [0, 0, 0]), "png"),
        (inked([0, 0, 220], [0, 0, 0]), "bmp"),
    ],
)
def test_strokes_come_out_lit_however_they_were_saved(tmp_path, paint, suffix):
    inputs = load_dataset(write_bars(tmp_path, paint, suffix), "ab", 28).test.binary(28)
    assert np.array_equal(inputs, [BAR, BAR.T])
    x, y = np.array([paint(BAR), paint(BAR.T)]), np.array(["a", "b"])
    if x.shape[-1] != 2:
        np.savez(tmp_path / "set.npz", x_train=x, y_train=y, x_test=x, y_test=y)
        assert np.array_equal(load_dataset(tmp_path / "set.npz", "ab").test.binary(28), inputs)


def test_a_dim_image_among_bright_ones_stays_dim(tmp_path):
    write_bars(tmp_path, inked(4000, 0, "u2"))
    cv2.imwrite(str(tmp_path / "a" / "0.png"), BAR * np.uint16(1000))
    dataset = load_dataset(tmp_path, "ab", 28)
    assert {one.max() for one in (*dataset.training.pixels, *dataset.test.pixels)} == {62, 249}


@pytest.mark.parametrize(("paint", "word"), [(inked(90, 0), "dark"), (inked(255, 180), "lit")])
def test_blank_inputs_are_refused_before_any_work_and_can_be_looked_at(
    tmp_path, monkeypatch, paint, word
):
    monkeypatch.chdir(write_bars(tmp_path, paint))
    random_model(labels=("a", "b", "c")).calibration.save("curves")
    with pytest.raises(labctl.InputError, match=f"all come out {word}.*--input-mode grey"):
        w.run(w.Train(curves="curves", data=tmp_path, labels="a,b", out="m"))
    assert not Path("runs").exists()
    assert blank_warnings(load_dataset(tmp_path, "ab").test, 28, binary=False) == []
    if word == "lit":
        found = w.run(w.ShowInputs(data=tmp_path, labels="a,b"))
        assert "all come out lit" in found["warnings"][0] and found["figure"].exists()


def test_one_blank_label_is_named(digits):
    images = replace(
        digits.test, pixels=digits.test.pixels * (digits.test.classes > 0)[:, None, None]
    )
    assert "all dark: 100% of '1'" in blank_warnings(images, 28, binary=True)[0]


def test_inverted_digits_are_named_in_the_record_and_usual_ones_are_not(
    digits, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert unlike_warnings(digits.test, looks_of(digits.training)) == []
    x, y = 255 - digits.test.pixels[:12], np.array([1, 2, 7])[digits.test.classes[:12]]
    np.savez("inverted.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    # A released model does not keep how its images looked, but only where they are.
    replace(random_model(), history={"data": digits.training.summary()}).save("m")
    record = labctl.Record(w.run(w.Evaluate(model="m", data="inverted.npz"))["record"])
    assert "They look inverted" in record.rows("Notice")[0]["text"]
    assert record.rows("InputShown")[0]["brightness"][0, 0] == 255
    assert len(next(first_inputs(record)).grid[0]) == 8
