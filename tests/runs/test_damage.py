"""Stored files notice damage."""

import h5py
import numpy as np
import pytest

from labctl import InputError, LabctlError, Model, Record, Runner
from labctl.core import stamped
from tests.full_size import damaged_files
from tests.support import random_model


def test_a_damaged_file_is_refused_or_right(tmp_path):
    outcomes = {outcome for _, outcome in damaged_files.trials(tmp_path, 40)}
    assert "refused" in outcomes and "WRONG" not in outcomes


@pytest.mark.parametrize(
    "change",
    [
        lambda file: file["inner"].attrs.modify("text", "other"),
        lambda file: file["inner/values"].attrs.create("added", 1),
        lambda file: file["inner/values"].write_direct(np.array([0.0, 1, 3])),
        lambda file: file.move("inner/values", "inner/renamed"),
        lambda file: file.create_group("empty"),
        lambda file: file.attrs.pop("labctl_digest"),
    ],
)
def test_the_digest_covers_whatever_a_file_holds(tmp_path, change):
    with stamped.writing(tmp_path / "file", "thing", 2) as file:
        file["inner/values"], file["names"] = np.arange(3.0), ["é", ""]
        file["inner"].attrs.update(text="é", flag=True)
    h5py.File(tmp_path / "file", "r+").close()
    with stamped.reading(tmp_path / "file", "thing", 2) as file:
        assert file["inner"].attrs["text"] == "é"
    with h5py.File(tmp_path / "file", "r+") as file:
        change(file)
    with (
        pytest.raises(InputError, match="damaged"),
        stamped.reading(tmp_path / "file", "thing", 2),
    ):
        pass


def test_a_zeroed_heap_of_texts_does_not_hang_hdf5(tmp_path):
    random_model().save(path := tmp_path / "model")
    content = bytearray(path.read_bytes())
    start = content.index(b"GCOL") + 16
    content[start : start + 512] = bytes(512)
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        Model.load(path)
    assert stamped.kind_of(path) is None


@pytest.mark.parametrize(("name", "value"), [("rows", 19), ("index", 7), ("note_shape", 2)])
def test_a_changed_row_is_named(tmp_path, name, value):
    damaged_files.make_files(tmp_path)
    with h5py.File(tmp_path / "completed.h5", "r+") as file:
        file["events/Reading"][name][0] = value
    with pytest.raises(InputError, match=r"damaged.*table Reading"):
        Record(tmp_path / "completed.h5").rows("Reading")


def test_a_full_disk_promises_no_rows_before_there_is_a_record(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 0}))
    with pytest.raises(LabctlError, match=r"disk full\? The run did not begin"):
        Runner(tmp_path).run(print, None, None)
    assert not list(tmp_path.iterdir())
