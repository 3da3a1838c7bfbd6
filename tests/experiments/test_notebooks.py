"""What a notebook shows, and the things that take one line there."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import labctl
from labctl import InputError, attacks, load_dataset
from tests.support import SMALL

LABELS = [1, 2, 7]


def test_each_value_has_a_short_text_and_a_picture(small_model, digits, run):
    found = labctl.evaluate(None, labctl.Evaluation(small_model, digits.test), run)
    fooled = attacks.attack(None, attacks.Attack(small_model, digits.test[:4], budget=20), run)
    values = small_model, small_model.calibration, digits, digits.test, found, found.model, fooled
    for value in values:
        assert len(repr(value)) < 200 and value._repr_png_().startswith(b"\x89PNG")
    assert "labels 1, 2, 7" in repr(small_model) and f"{found.accuracy:.1%}" in repr(found)
    assert found.figure().grid[0][0].row_names == ("1", "2", "7")


def test_arrays_and_tensors_give_the_data_set_that_their_file_does(digits, tmp_path):
    pairs = [(one.pixels, np.take(LABELS, one.classes)) for one in (digits.training, digits.test)]
    tensors = [
        (torch.tensor(x)[:, None].div(255).requires_grad_(), torch.tensor(y)) for x, y in pairs
    ]
    digits.save(tmp_path / "saved.npz")
    for given in (pairs, tensors, (*pairs[0], *pairs[1]), tmp_path / "saved.npz"):
        found = load_dataset(given, LABELS)
        for ours, theirs in ((found.training, digits.training), (found.test, digits.test)):
            assert ours.summary()["identity"] == theirs.summary()["identity"]
    assert len(load_dataset(np.load(tmp_path / "saved.npz"), LABELS).test) == len(digits.test)

    split = load_dataset(pairs[0], LABELS)
    assert len(split.training) + len(split.test) == len(digits.training)
    assert len(split.test) and not np.isin(split.test.hashes, split.training.hashes).any()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.zeros((2, 8, 8)), r"as \(images, labels\)"),
        ((np.zeros((5, 8, 8)), [1, 2]), r"\(5, 8, 8\) and \(2,\)"),
        ((-np.ones((3, 8, 8)), LABELS), "from 0 up to 1"),
        (([np.ones((8, 8)), np.ones((9, 9)), np.ones((8, 8))], LABELS), "one array"),
    ],
)
def test_wrong_arrays_are_named(given, message):
    with pytest.raises(InputError, match=message):
        load_dataset(given, LABELS)


def test_a_model_of_arrays_never_falls_back_on_the_sample(small_model, digits):
    images = load_dataset((digits.test.pixels, np.take(LABELS, digits.test.classes)), LABELS)
    model = replace(small_model, history={"data": images.training.summary()})
    with pytest.raises(InputError, match=r"dataset\.save"):
        model.dataset()


def test_one_image_is_predicted_from_an_array_a_tensor_or_a_file(small_model, digits, tmp_path):
    images = digits.test.first(6)
    wanted = labctl.Predictor(small_model).powers(small_model.inputs(images)).argmax(1)
    for pixels, index in zip(images.pixels, wanted, strict=True):
        Image.fromarray(pixels).save(tmp_path / "one.png")
        for given in (pixels, torch.tensor(pixels)[None] / 255, tmp_path / "one.png"):
            assert small_model.predict(given) == small_model.labels[index]
    with pytest.raises(InputError, match="not a batch"):
        small_model.predict(images.pixels)


def test_one_frame_is_grabbed_and_the_shutter_is_left_as_it_was(small_model, digits):
    config = labctl.simulated_config("ideal", 0, SMALL).replace(shutter={"driver": "simulated"})
    with labctl.open_bench(config) as bench:
        bench.shutter.set_blocking(True)
        dark = bench.camera.grab()
        lit = labctl.grab_frame(bench, small_model, digits.test.pixels[0])
        assert bench.shutter.blocking and lit.max() > 10 * dark.mean()
        assert labctl.grab_frame(bench).max() > lit.max() / 2
    assert labctl.grab_frame(config).shape == lit.shape
