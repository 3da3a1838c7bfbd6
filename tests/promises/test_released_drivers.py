"""Drivers written for the release's four panels, unchanged, in bench files of other layouts."""

from pathlib import Path

import numpy as np
import pytest

import labctl
from labctl import testing
from labctl.devices import DeviceBusy

HERE = Path(__file__).parent
# The shape of each panel, and the [geometry] table.
LAYOUTS = {
    "two layers": ([(768, 1024)] * 3, "gaps_m = [0.1, 0.2, 0.3]"),
    "six layers": ([(600, 800)] * 7, f"gaps_m = {[0.1] * 7}\npanel_shape = [600, 800]"),
    "a DMD and a panel passed twice": (
        [(912, 1140), (1080, 1920)],
        "gaps_m = [0.1, 0.2, 0.3]\nplanes = [{kind = 'dmd', panel_shape = [912, 1140]}, "
        "{kind = 'phase', panel_shape = [1080, 1920], region = [0, 0, 1080, 960]}, "
        "{slm = 1, region = [0, 960, 1080, 960]}]",
    ),
}


@pytest.fixture
def bench_file(tmp_path, monkeypatch):
    for folder in (HERE / "released_drivers", HERE.parents[1] / "examples" / "third_party_driver"):
        monkeypatch.syspath_prepend(folder)

    def write(layout):
        shapes, geometry = LAYOUTS[layout]
        (tmp_path / "flag").touch()
        tables = [f"[slm{slm}]\ndriver = 'acme'\nchannel = {slm}" for slm in range(len(shapes))]
        tables += ["[camera]\ndriver = 'acme'", f"[geometry]\n{geometry}"]
        tables += [f"[shutter]\ndriver = 'flag-file'\npath = '{tmp_path / 'flag'}'"]
        (tmp_path / "bench.toml").write_text("\n".join(tables), "utf-8")
        return tmp_path / "bench.toml"

    return write


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_panel_gets_whole_frames_of_its_own_size(bench_file, tmp_path, layout):
    def routine(bench, params, run):
        bench.shutter.set_blocking(False)
        bench.show({plane: 100 + plane for plane in range(len(bench.slms))})
        return bench.camera.grab()[0].tolist()

    shapes = LAYOUTS[layout][0]
    with labctl.open_bench(bench_file(layout)) as bench:
        row = labctl.Runner(tmp_path).run(routine, bench, None)
        frames = bench.camera.frames
        assert [frames[slm].shape for slm in range(len(shapes))] == shapes
        shown = np.concatenate([np.unique(frames[slm]) for slm in range(len(shapes))])
    assert shown.tolist() == [100 + plane for plane in range(len(bench.slms))]
    assert row[: len(shapes) + 1] == [*range(100, 100 + len(shapes)), 0]
    assert (tmp_path / "flag").read_text() == "closed"


def test_one_panel_cannot_be_in_two_tables_of_any_driver(bench_file):
    path = bench_file("two layers")
    # The same channel, though it is typed in another way.
    path.write_text(path.read_text("utf-8").replace("channel = 2", "channel = '1'"), "utf-8")
    with pytest.raises(DeviceBusy, match=r"slm2: it is the same instrument as slm1.*'channel': 1"):
        labctl.open_bench(path)


class TestSlm(testing.SlmContract):
    @pytest.fixture
    def device(self, bench_file):
        return labctl.build_bench(bench_file("six layers")).devices["slm6"]


class TestCamera(testing.CameraContract):
    @pytest.fixture
    def device(self, bench_file):
        return labctl.build_bench(bench_file("two layers")).camera
