import gc
import sys

import numpy as np
import pytest

from labctl.bench import build_bench
from labctl.core.errors import InputError
from labctl.devices import DeviceBusy, DeviceError, SdkMissing
from tests.hardware.rig import device_of, noise

pytestmark = pytest.mark.emulated

VERSION_3 = {"version": "3", "preselect": None}
either_version = pytest.mark.parametrize("options", [VERSION_3, {}], ids=["3", "4"])


@either_version
def test_each_frame_is_visible_on_return_and_released_later(emulated, options):
    with device_of(emulated, "slm0", **options) as slm:
        for seed in range(20):
            slm.show(noise(seed), settle=False)
            assert np.array_equal(emulated.scene.videos[0](), noise(seed))
    assert not emulated.holoeye.windows


def test_opening_and_closing_a_second_slm_leaves_the_first_alone(emulated):
    first, second, *_ = build_bench(emulated.config).slms
    with first:
        with second:
            first.show(noise(0))
            second.show(noise(1))
            assert np.array_equal(emulated.scene.videos[1](), noise(1))
        with pytest.raises(DeviceError, match=r"slm2: .*cannot open serial:1.*cable"):
            device_of(emulated, "slm2", preselect="serial:1").open()
        first.show(noise(2))
        assert np.array_equal(emulated.scene.videos[0](), noise(2))


def test_version_3_refuses_a_second_slm(emulated):
    with device_of(emulated, "slm0", **VERSION_3), pytest.raises(DeviceBusy, match="one SLM"):
        device_of(emulated, "slm1", **VERSION_3).open()


@either_version
@pytest.mark.parametrize("fault", ["never_visible", "unplugged"])
def test_a_frame_that_does_not_appear_is_an_error(emulated, options, fault):
    with device_of(emulated, "slm0", timeout_s=0.1, **options) as slm:
        emulated.holoeye.faults.inject(fault)
        with pytest.raises(DeviceError, match=r"slm0: .*cable and power"):
            slm.fill(1)


@either_version
def test_a_screen_of_the_wrong_size_is_refused_and_released(emulated, options):
    emulated.holoeye.faults.inject("wrong_resolution")
    with pytest.raises(DeviceError, match=r"800 x 600.*scaling"):
        device_of(emulated, "slm0", **options).open()
    assert not emulated.holoeye.windows


def test_a_missing_sdk_matters_only_on_opening(emulated, monkeypatch):
    monkeypatch.delenv("HEDS_4_0_PYTHON", raising=False)
    slm = device_of(emulated, "slm0", sdk_folder=None)
    with pytest.raises(SdkMissing, match="Install HOLOEYE"):
        slm.open()


def test_no_selection_would_open_a_dialog_and_is_refused(emulated):
    with pytest.raises(InputError, match="preselect"):
        device_of(emulated, "slm0", preselect=None)


def test_collecting_a_closed_bench_leaves_the_next_ones_window_open(emulated):
    with device_of(emulated, "slm0", **VERSION_3) as old:
        old.show(noise(0))
    with device_of(emulated, "slm0", **VERSION_3) as new:
        del old
        gc.collect()
        new.show(noise(1))
        assert np.array_equal(emulated.scene.videos[0](), noise(1))


def test_another_version_of_the_sdk_is_named_and_then_works(emulated, monkeypatch):
    with device_of(emulated, "slm0"):
        monkeypatch.setattr(sys.modules["HEDS"].SDK, "installed", (4, 1))
    with pytest.raises(SdkMissing, match=r'is version 4\.1.*version = "4\.1"'):
        device_of(emulated, "slm0").open()
    with device_of(emulated, "slm0", version="4.1") as slm:
        slm.fill(1)
    monkeypatch.delenv("HEDS_4_0_PYTHON")
    with pytest.raises(SdkMissing, match=r'version = "4\.1"'):
        device_of(emulated, "slm0", sdk_folder=None).open()
