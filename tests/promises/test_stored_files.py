"""What users stored with a release opens, whole, in this one."""

import json
import shutil
from pathlib import Path

import h5py
import pytest

import labctl
from labctl.ensembles import Ensemble, Pool
from labctl.reports.record_figures import figures_of
from tests.promises.make_samples import facts

READERS = {
    "sample.calibration": labctl.Calibration.load,
    "sample.model": labctl.Model.load,
    "sample.ensemble": Ensemble.load,
    "sample.h5": labctl.Record,
    "bench.toml": labctl.load_bench_config,
    "pool.toml": Pool.load,
}


@pytest.fixture(
    autouse=True, params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda p: p.stem
)
def samples(request, tmp_path, monkeypatch):
    shutil.unpack_archive(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)


def test_every_sample_gives_what_it_gave_then():
    then, now = json.loads(Path("facts.json").read_text()), facts()
    assert now["exact"] == then["exact"]
    for key, values in then["close"].items():
        assert now["close"][key] == pytest.approx(values, abs=2e-3), key
    assert len(figures_of(labctl.Record("sample.h5"))) == 4
    ensemble = Ensemble.load("sample.ensemble")
    assert len(ensemble.figure().grid[0]) == len(ensemble.members)


def test_plain_h5py_finds_only_numbers_and_text():
    def check(_, item):
        if isinstance(item, h5py.Dataset):
            assert item.dtype.kind in "buif" or h5py.check_string_dtype(item.dtype)

    for name in [*list(READERS)[:4], "pool/pool.h5", "pool/members/00-0000.member"]:
        with h5py.File(name) as file:
            assert file.attrs["format_version"] >= 1
            file.visititems(check)


@pytest.mark.parametrize("name", READERS)
def test_a_newer_version_is_refused(name):
    if name.endswith(".toml"):
        text = Path(name).read_text().replace("format_version = 1", "")
        Path(name).write_text(f"format_version = 99\n{text}")
    else:
        with h5py.File(name, "r+") as file:
            file.attrs["format_version"] = 99
    with pytest.raises(labctl.InputError, match=r"version 99.*Update labctl"):
        READERS[name](name)


def test_files_saved_again_have_a_digest_and_give_the_same():
    before = facts()
    for name in ("sample.calibration", "sample.model", "sample.ensemble"):
        loaded = READERS[name](name)
        Path(name).unlink()
        loaded.save(name)
        with h5py.File(name) as file:
            assert "labctl_digest" in file.attrs
    assert facts() == before
