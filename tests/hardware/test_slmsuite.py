"""The slmsuite drivers, on Basler's own emulator and on the library's simulated SLM."""

import gc
import os

import numpy as np
import pytest
from PIL import Image

from labctl import InputError, testing
from labctl.bench import build_bench
from labctl.devices import DeviceError
from tests.support import TINY, tiny_config

os.environ["PYLON_CAMEMU"] = "1"  # pylon reads it once, when it is loaded.
cameras = pytest.importorskip("slmsuite.hardware.cameras.camera")
Basler = pytest.importorskip("slmsuite.hardware.cameras.basler").Basler
pytestmark = [pytest.mark.emulated, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

SIMULATED_SLM = "slmsuite.hardware.slms.simulated.SimulatedSLM"
BASLER = "slmsuite.hardware.cameras.basler.Basler"
LEVELS = np.random.default_rng(0).integers(256, size=TINY.panel_shape, dtype=np.uint8)


def slm(device=SIMULATED_SLM, **arguments):
    arguments = {"resolution": TINY.panel_shape[::-1], **arguments}
    table = {"driver": "slmsuite", "device": device, "arguments": arguments, "settle_s": 0.01}
    return build_bench(tiny_config().replace(slm1=table)).devices["slm1"]


def camera(device=BASLER, options=None, **arguments):
    if "Basler" in device:
        pylon = pytest.importorskip("pypylon.pylon")
        # With every transport, pylon would search the network for cameras.
        Basler.sdk = Basler.sdk or pylon.TlFactory.GetInstance().CreateTl("BaslerCamEmu")
    table = {"driver": "slmsuite", "device": device, "arguments": arguments, "pixel_m": 5.86e-6}
    return build_bench(tiny_config().replace(camera=table | (options or {}))).camera


class FreeRunning(cameras.Camera):
    """A camera that has always taken two frames ahead, as many of the library's have."""

    def __init__(self, shape=(120, 160), brightness=0, takes_exposure=True, bits=12, **keywords):
        self.scene = np.full(shape, brightness, np.uint16)
        self._buffers, self._seconds, self._takes_exposure = [self.scene] * 2, 0.01, takes_exposure
        self.closings = []
        super().__init__(shape[1::-1], bitdepth=bits, **keywords)

    def close(self):
        self.closings.append(True)

    def _get_exposure_hw(self):
        return self._seconds

    def _set_exposure_hw(self, exposure_s):
        self._seconds = exposure_s if self._takes_exposure else self._seconds

    def _get_image_hw(self, timeout_s):
        self._buffers.append(self.scene)
        return self._buffers.pop(0)


class BaslerAsSaved(Basler):
    """Basler's emulator, as if this pixel format had been saved in the maker's program."""

    def __init__(self, saved):
        self._saved = saved
        super().__init__()

    def get_adc_bitdepth(self):
        self.cam.PixelFormat.Value = self._saved
        return super().get_adc_bitdepth()


FREE_RUNNING = f"{__name__}.FreeRunning"
BASLER_AS_SAVED = f"{__name__}.BaslerAsSaved"


class TestSlm(testing.SlmContract):
    @pytest.fixture
    def device(self):
        return slm()


class TestCamera(testing.CameraContract):
    @pytest.fixture
    def device(self):
        return camera()


@pytest.mark.parametrize("bits", [8, 10])
def test_grey_levels_reach_the_panel_whatever_tables_the_library_holds(bits):
    with slm(bitdepth=bits, wav_design_um=0.8) as device:
        panel, sent = device._device, []
        panel.set_gamma(np.linspace(0, 1, 2**bits) ** 2)
        panel.source["phase"] = np.ones(panel.shape)
        panel._set_phase_hw = lambda display: sent.append(display.copy())
        device.show(LEVELS)
        assert (panel.wav_um, device.snapshot()["nature"]) == (0.532, "simulated")
    assert np.array_equal(sent, [LEVELS.astype(int) * 2 ** (bits - 8)])


def test_baslers_emulator_gives_each_new_picture_at_once_and_byte_for_byte(tmp_path, capsys):
    with camera() as device:
        pylon = device._device.cam
        pylon.TestImageSelector.Value, pylon.ImageFileMode.Value = "Off", "On"
        for seed in range(3):
            picture = np.random.default_rng(seed).integers(256, size=device.spec.shape, dtype="u1")
            Image.fromarray(picture).save(tmp_path / f"{seed}.png", compress_level=0)
            pylon.ImageFilename.Value = str(tmp_path / f"{seed}.png")
            assert np.array_equal(device.grab(), picture)
        assert device.snapshot()["nature"] == "emulated"
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_baslers_saturated_pixels_read_full_scale_in_every_format(tmp_path, bits):
    with camera(BASLER_AS_SAVED, saved=f"Mono{bits}") as device:
        picture = np.full(device.spec.shape, 255, "u1")
        picture[:3] = 100
        Image.fromarray(picture).save(tmp_path / "bright.png")
        pylon = device._device.cam
        pylon.TestImageSelector.Value, pylon.ImageFileMode.Value = "Off", "On"
        pylon.ImageFilename.Value = str(tmp_path / "bright.png")
        assert device.spec.full_scale == 2**bits - 1
        assert np.array_equal(device.grab() == device.spec.full_scale, picture == 255)


def test_any_camera_that_saturates_below_its_stated_depth_is_caught_and_told_its_depth():
    scene = np.random.default_rng(0).integers(4200, size=(120, 160)).clip(max=4095).astype("u2")
    with camera(FREE_RUNNING, bits=16) as device:
        device._device.scene = scene % 4095
        device.grab()
        device._device.scene = scene
        with pytest.raises(DeviceError, match=r"saturate at 4095.*bit_depth = 12"):
            device.grab()
    with camera(FREE_RUNNING, {"bit_depth": 12}, bits=16) as device:
        device._device.scene = scene
        assert device.grab().max() == device.spec.full_scale == 4095


@pytest.mark.parametrize("options", [{}, {"flushes": 0}])
def test_a_free_running_camera_gives_single_fresh_frames(options):
    with camera(FREE_RUNNING, options, averaging=4) as device:
        assert device.spec.shape == (120, 160) and device.spec.full_scale == 4095
        for count in (7, 4095, 9):
            device._device.scene = np.full((120, 160), count, np.uint16)
            assert (device.grab() == count).all()
        closings = device._device.closings
    gc.collect()
    assert closings == [True]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: slm(resolution=(1920, 1200)), "1200 rows and 1920 columns.*panel_shape"),
        (lambda: slm(bitdepth=4), "only 16 grey levels"),
        (lambda: slm(BASLER), "no SLM class called Basler"),
        (lambda: slm("slmsuite.hardware.slms.acme.Acme"), "cannot be imported.*`device`"),
        (lambda: camera(serial="1"), "Serial 1 not found.*0815-0000"),
        (lambda: camera(FREE_RUNNING, shape=(120, 160, 3)), "colour frames"),
        (lambda: camera(BASLER_AS_SAVED, saved="BayerRG8"), "format is BayerRG8"),
        (lambda: camera(FREE_RUNNING, brightness=65520), "not monochrome counts of 12 bits"),
        (lambda: camera(FREE_RUNNING, takes_exposure=False), "kept an exposure of 0.01 s"),
    ],
)
def test_a_device_that_would_give_wrong_numbers_is_refused(build, message):
    device = build()
    with pytest.raises(DeviceError, match=message):
        device.open()
    assert not device.is_open


def test_holoeye_panels_are_left_to_the_drivers_that_send_grey_levels():
    with pytest.raises(InputError, match="holoeye-sdk"):
        slm("slmsuite.hardware.slms.holoeye.Holoeye")


def test_a_class_that_wants_a_python_object_is_refused_with_that_cause():
    with pytest.raises(InputError, match=r"needs an open pylablib camera.*subclass"):
        camera("slmsuite.hardware.cameras.pylablib.PyLabLib", cam="Thorlabs")
