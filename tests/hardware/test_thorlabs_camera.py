import os
import shutil
import sys

import numpy as np
import pytest

from labctl.bench import build_bench
from labctl.devices import DeviceBusy, DeviceError, DeviceNotFound, DeviceTimeout, SdkMissing
from sim_backends.emulators.link import Refused
from tests.hardware.rig import changed, device_of, noise, photograph_stamps, shows

pytestmark = pytest.mark.emulated


@pytest.fixture
def bench(emulated):
    photograph_stamps(emulated)
    bench = build_bench(changed(emulated.config, "camera", timeout_s=0.2))
    with bench.slms[0], bench.camera:
        yield bench


def assert_frames_are_fresh(bench):
    for seed in range(3):
        bench.show({0: noise(seed)})
        assert shows(bench.camera.grab(), 0, noise(seed))


def test_what_the_last_user_left_is_overridden(emulated):
    with device_of(emulated, "camera", gain_db=1.5, black_level=5) as camera:
        assert camera.grab().shape == (1080, 1440)
        assert camera.set_exposure_s(0.01) == pytest.approx(0.00999)
        assert (camera.snapshot()["gain"], camera.snapshot()["black_level"]) == (15, 5)
    assert not emulated.camera.settings["is_hot_pixel_correction_enabled"]


def test_it_is_armed_once_for_all_frames(emulated):
    with device_of(emulated, "camera") as camera:
        for exposure_s in (1e-3, 1e-3, 2e-3):
            camera.set_exposure_s(exposure_s)
            camera.grab()
    assert emulated.camera.armings == 1


def test_a_start_that_delivers_nothing_is_armed_again(emulated):
    emulated.camera.faults.inject("dead_start", times=1)
    with device_of(emulated, "camera", timeout_s=0.2) as camera:
        assert camera.grab().any()
    assert emulated.camera.armings == 2


@pytest.mark.parametrize("fault", ["lost_frame", "late_frame", "doubled_frame"])
def test_no_stale_frame_follows_an_slm_change(emulated, bench, fault):
    emulated.camera.faults.inject(fault, times=1)
    assert_frames_are_fresh(bench)
    assert emulated.camera.faults.struck[fault] == 1


def test_no_stale_frame_follows_an_interrupted_grab(emulated, bench, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    emulated.camera.faults.inject("late_frame", times=1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(bench.camera.clock, "sleep", interrupt)
        bench.camera.grab()
    assert_frames_are_fresh(bench)


@pytest.mark.parametrize(
    ("fault", "kind"), [("lost_frame", DeviceTimeout), ("unplugged", DeviceError)]
)
def test_a_camera_that_stops_is_an_error_and_can_come_back(emulated, bench, fault, kind):
    emulated.camera.faults.inject(fault)
    with pytest.raises(kind, match=r"camera: .*USB 3"):
        bench.camera.grab()
    emulated.camera.faults.clear()
    assert_frames_are_fresh(bench)


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        ("held_by_thorcam", DeviceBusy, "Close ThorCam"),
        ("unplugged", DeviceNotFound, "no Thorlabs camera"),
        ("arming_fails", DeviceError, "setting it up failed"),
        ("region_adjusted", DeviceError, "changed roi"),
        ("ignores_exposure", DeviceError, "kept an exposure"),
        ("colour_sensor", DeviceError, "colour camera.*mosaic.*allow_mosaic"),
    ],
)
def test_an_opening_that_fails_halfway_releases_everything(emulated, fault, kind, message):
    camera, path = device_of(emulated, "camera"), os.environ["PATH"]
    emulated.camera.faults.inject(fault)
    with pytest.raises(kind, match=f"camera: .*{message}"):
        camera.open()
    assert os.environ["PATH"] == path
    emulated.camera.faults.clear()
    with camera:
        assert camera.grab().any()


def test_a_colour_camera_that_is_allowed_is_still_warned_of(emulated, caplog):
    emulated.camera.faults.inject("colour_sensor")
    with device_of(emulated, "camera", allow_mosaic=True):
        assert "colour camera" in caplog.text


def test_the_emulator_needs_two_buffers_as_the_sdk_does(emulated):
    with pytest.raises(Refused):
        emulated.camera.arm(1)
    emulated.camera.arm(2)
    assert emulated.camera.is_armed


def test_unsupported_calls_do_not_hide_a_working_camera(emulated):
    emulated.camera.faults.inject("unsupported_calls")
    with device_of(emulated, "camera") as camera:
        assert camera.grab().any()
        assert "unreadable" in camera.snapshot()["firmware_version"]


def test_a_region_off_the_cameras_grid_is_exactly_the_one_asked_for(emulated):
    sensor = np.random.default_rng(0).integers(1024, size=(1080, 1440), dtype=np.uint16)
    emulated.scene.expose = lambda _: sensor
    with device_of(emulated, "camera", region_px=[270, 3, 541, 77]) as camera:
        assert all(np.array_equal(camera.grab(), sensor[270:811, 3:80]) for _ in range(12))
    with pytest.raises(DeviceError, match="region_px"):
        device_of(emulated, "camera", region_px=[1000, 0, 100, 100]).open()


def test_a_wrong_serial_number_lists_the_right_ones(emulated):
    with pytest.raises(DeviceNotFound, match="27001, not 123"):
        device_of(emulated, "camera", serial=123).open()


def test_a_missing_dll_names_the_setting(emulated, tmp_path):
    with pytest.raises(SdkMissing, match="dll_folder"):
        device_of(emulated, "camera", dll_folder=str(tmp_path)).open()


def test_the_dlls_of_thorimagecam_are_found(emulated, tmp_path, monkeypatch):
    installed = emulated.config.camera.options["dll_folder"]
    shutil.copytree(installed, tmp_path / "Thorlabs" / "ThorImageCAM" / "Bin")
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path))
    with device_of(emulated, "camera", dll_folder=None) as camera:
        assert camera.spec.bit_depth == 10


def test_a_missing_package_matters_only_on_opening(emulated, monkeypatch):
    monkeypatch.setitem(sys.modules, "thorlabs_tsi_sdk.tl_camera", None)
    camera = device_of(emulated, "camera")
    with pytest.raises(SdkMissing, match="Install ThorCam"):
        camera.open()


def test_a_second_bench_in_one_program_leaves_the_first_working(emulated, bench):
    with pytest.raises(DeviceBusy, match="other bench"):
        device_of(emulated, "camera").open()
    assert_frames_are_fresh(bench)
