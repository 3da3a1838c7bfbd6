"""Each file here is tiny or sparse, and claims to be vast."""

import struct
import tracemalloc
import zipfile
import zlib

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from labctl import workflows
from labctl.bench import load_bench_config
from labctl.core import limits
from labctl.core.errors import InputError
from labctl.data import load_dataset
from labctl.data.pictures import png_bytes, read_picture
from labctl.data.sheets import read_sheets
from labctl.models.importing import import_masks
from labctl.workflows.series.axes import read_axes


def refusal(read):
    tracemalloc.start()
    try:
        with pytest.raises(InputError) as caught:
            read()
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
    return str(caught.value)


@pytest.mark.parametrize("side", [10_001, 60_000])
def test_a_vast_image(tmp_path, side):
    png = png_bytes(np.zeros((2, 2), np.uint8))
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    (tmp_path / "a.png").write_bytes(png[:12] + header + zlib.crc32(header).to_bytes(4) + png[33:])
    assert "limit of 100 megapixels" in refusal(lambda: read_picture(tmp_path / "a.png"))


def test_a_vast_idx_file(tmp_path):
    for name in ("train-images", "train-labels", "t10k-images", "t10k-labels"):
        (tmp_path / f"{name}-idx3-ubyte").write_bytes(
            b"\0\0\x08\x03" + struct.pack(">III", 10**7, 28, 28)
        )
    assert "7.8 GB, and the limit is 4 GB" in refusal(lambda: load_dataset(tmp_path, [1, 2]))


def test_an_archive_that_unpacks_to_too_much(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ARRAY_BYTES", 30e6)
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x_train.npy", bytes(40_000_000))
    assert "the limit is" in refusal(lambda: load_dataset(tmp_path / "a.npz", [1, 2]))


def test_a_small_matlab_file_with_a_vast_table(tmp_path):
    savemat(path := tmp_path / "a.mat", {"a": np.zeros(3_000_000, np.uint8)}, do_compression=True)
    assert "too many for a table" in refusal(lambda: read_sheets(path))


def test_a_matlab_file_that_unpacks_to_too_much(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "NAMED_ARRAY_BYTES", 1e6)
    savemat(path := tmp_path / "a.mat", {"a": {"b": np.zeros(400_000)}}, do_compression=True)
    assert "the limit is" in refusal(lambda: read_sheets(path))


def test_a_matlab_file_of_version_7_3_that_only_declares_its_array(tmp_path):
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:
        file.create_dataset("a", (200_000_000,), "f8", chunks=True)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    assert "1.6 GB, and the limit is 0.5 GB" in refusal(lambda: read_sheets(path))


@pytest.mark.parametrize("depth", [40, 100_000])
def test_deep_nesting(tmp_path, depth):
    path, lists = tmp_path / "deep", "[" * depth + "]" * depth
    for text in (f"a = {lists}", "a" + ".a" * depth + " = 1"):
        path.write_text(text)
        assert "nested more than 32 deep" in refusal(lambda: load_bench_config(path))
    path.write_text(lists)
    assert "nested more than 32 deep" in refusal(lambda: import_masks([], path, []))


@pytest.mark.parametrize("digits", [9, 30, 5000])
def test_a_vast_range(digits):
    vary, kind = (f"seed=0:{'9' * digits}",), workflows.Train
    assert ("over 10000 values" if digits == 9 else "18 digits") in refusal(
        lambda: read_axes(kind, vary)
    )


def test_a_vast_text_file(tmp_path):
    with (tmp_path / "bench.toml").open("wb") as file:
        file.truncate(100_000_000)
    assert "limit of 4 MB" in refusal(lambda: load_bench_config(tmp_path / "bench.toml"))


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("光学台", "utf-8"), ("光学台", "utf-16"), ("Zoë's µ bench", "cp1252"), ("Zoë", "utf-8-sig")],
)
def test_a_name_is_read_as_it_was_typed(tmp_path, name, encoding):
    text = f'format_version = 1\nname = "{name}"\n[camera]\ndriver = "sim"\n'
    (tmp_path / "bench.toml").write_bytes(text.encode(encoding))
    assert limits.read_text(tmp_path / "bench.toml", "The file") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["0,−1\n255,−2\n", "0,−1\n255,3.25\n", "−1", "0;1°\n9;−2°", "π"])
def test_a_tiny_table_keeps_its_signs(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert limits.read_text(tmp_path / "t.csv", "The file") == text
