import gzip
import struct

import numpy as np
import pytest
import torch

from labctl.core.errors import InputError
from labctl.data import load_dataset
from labctl.data.pictures import png_bytes

IMAGES = np.random.default_rng(0).integers(0, 256, (20, 12, 12), np.uint8)
LABELS = np.arange(20, dtype=np.uint8) % 4


def write_idx(folder, pack=gzip.compress, suffix=".gz"):
    for split in ("train", "t10k"):
        for kind, array in (("images", IMAGES), ("labels", LABELS)):
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            name = f"{split}-{kind}-idx{array.ndim}-ubyte{suffix}"
            (folder / name).write_bytes(pack(header + array.tobytes()))
    return folder


def write_npz(folder, images=IMAGES, labels=LABELS):
    np.savez(folder / "set.npz", x_train=images, y_train=labels, x_test=images, y_test=labels)
    return folder / "set.npz"


@pytest.mark.parametrize(
    "write",
    [
        write_idx,
        lambda folder: write_idx(folder, bytes, ""),
        write_npz,
        lambda folder: write_npz(folder, IMAGES / 255, LABELS.astype(float)),
        lambda folder: write_npz(
            folder, IMAGES[..., None].astype(np.uint16) * 257, LABELS[:, None]
        ),
    ],
)
def test_every_layout_gives_the_same_images(tmp_path, write):
    test = load_dataset(write(tmp_path), ["3", " 1"]).test
    assert np.array_equal(test.pixels, IMAGES[1::2])
    assert (test.labels, test.classes.tolist()) == (("3", "1"), [1, 0] * 5)


def test_class_folders_are_split_the_same_way_every_time(tmp_path):
    for index, image in enumerate(IMAGES):
        folder = tmp_path / ("chat", "café")[index % 2]
        folder.mkdir(exist_ok=True)
        (folder / f"{index:02}.PNG").write_bytes(png_bytes(image))
        (folder / f"._{index:02}.png").write_bytes(b"left by macOS")
        (folder / "notes.txt").write_text("stray")
    dataset = load_dataset(tmp_path, ["chat", "café"], size_px=12)
    # Stored models rely on this split, so it must never change.
    found = [
        index for index, one in enumerate(IMAGES) if (dataset.test.pixels == one).all((1, 2)).any()
    ]
    assert (len(dataset.training), found) == (16, [1, 6, 9, 12])


def test_encoding_is_bilinear_with_a_threshold_of_a_half(digits):
    pixels = torch.tensor(digits.test.pixels[:20])[:, None] / 255
    wanted = torch.nn.functional.interpolate(pixels, (100, 100), mode="bilinear")[:, 0] > 0.5
    assert np.mean(digits.test[:20].binary(100) != wanted.numpy()) < 1e-4


def test_the_samples_splits_share_no_image():
    dataset = load_dataset(None, range(10))
    training, test = (
        {p.tobytes() for p in part.pixels} for part in (dataset.training, dataset.test)
    )
    assert (len(training), len(test), len(training & test)) == (4000, 1000, 0)


@pytest.mark.parametrize(("pack", "suffix"), [(gzip.compress, ".gz"), (bytes, "")])
def test_truncated_and_missing_idx_files_are_named(tmp_path, pack, suffix):
    path = write_idx(tmp_path, pack, suffix) / f"t10k-images-idx3-ubyte{suffix}"
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"t10k-images.* is truncated"):
        load_dataset(tmp_path, [0, 1])
    path.unlink()
    with pytest.raises(InputError, match="lacks t10k-images"):
        load_dataset(tmp_path, [0, 1])


@pytest.mark.parametrize(
    ("labels", "message"),
    [([1, 9], "no label '9'.* 0, 1, 2, 3"), ([1], "two or more"), ([1, 1], "different")],
)
def test_bad_labels(tmp_path, labels, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write_npz(tmp_path), labels)
