"""slmsuite's own classes for four makers, over stand-ins for those makers' libraries."""

import codecs
import ctypes
import importlib
import secrets
import warnings
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from labctl.bench import build_bench
from labctl.devices import DeviceBusy, DeviceError
from tests.support import TINY, tiny_config

pytest.importorskip("slmsuite")
pytestmark = [pytest.mark.emulated, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

HEIGHT, WIDTH = TINY.panel_shape
LEVELS = np.random.default_rng(0).integers(256, size=TINY.panel_shape, dtype=np.uint8)


def module_of(name):
    with warnings.catch_warnings(action="ignore"):  # That the maker's library is missing.
        return importlib.import_module(f"slmsuite.hardware.{name}")


def table(device, **arguments):
    # With a name of its own, no other test's bench claims the same instrument.
    arguments["name"] = secrets.token_hex(4)
    return {"driver": "slmsuite", "device": f"slmsuite.hardware.{device}", "arguments": arguments}


def bench_with(device, *arguments):
    tables = {f"slm{at}": table(device, **one) for at, one in enumerate(arguments, start=1)}
    return build_bench(tiny_config().replace(**{k: t | {"settle_s": 0} for k, t in tables.items()}))


class Library(SimpleNamespace):
    """Any function that is not given only returns `success`."""

    def __getattr__(self, name):
        return lambda *_: self.success


@pytest.fixture
def santec(monkeypatch):
    def read_wavelength(_, nanometres, range_):
        nanometres.value, range_.value = 532, 200
        return 0

    def describe(_, width, height, name):
        width.value, height.value, name.value = WIDTH, HEIGHT, b"LCOS-SLM,SOC,8001,2018"
        return 0

    def write(_, width, height, flags, words):
        if not library.is_unplugged:
            library.shown = np.frombuffer(words, np.uint16).reshape(height, width) >> 2
        return -int(library.is_unplugged)

    library = Library(success=0, is_unplugged=False, USHORT=ctypes.c_ushort, SLM_Disp_Data=write)
    library.SLM_Ctrl_ReadWL, library.SLM_Disp_Info2 = read_wavelength, describe
    library.SLM_STATUS_DICT = {0: ("SLM_OK", ""), -1: ("SLM_NOT_OPEN_MONITOR", "No display")}
    library.SLM_DRIVEBOARD_ERROR = library.SLM_OPTIONBOARD_ERROR = {}
    monkeypatch.setattr(module_of("slms.santec"), "slm_funcs", library)
    codecs.register(mbcs := {"mbcs": codecs.lookup("ascii")}.get)  # Only Windows has it.
    yield library
    codecs.unregister(mbcs)


@pytest.fixture
def meadowlark(monkeypatch, tmp_path):
    def write(pointer, is_8_bit):
        if not library.is_unplugged:
            library.shown = np.ctypeslib.as_array(pointer, TINY.panel_shape).copy()
        return int(not library.is_unplugged)

    library = Library(success=1, is_unplugged=False, bits=8, Write_image=write)
    library.Get_Width, library.Get_Height = lambda: WIDTH, lambda: HEIGHT
    library.Get_Depth = lambda: library.bits
    module = module_of("slms.meadowlark")
    hdmi, kind = module._SDK_MODE.HDMI, module.Meadowlark
    monkeypatch.setattr(ctypes, "windll", MagicMock(), raising=False)
    monkeypatch.setattr(kind, "_load_lib", staticmethod(lambda path: hdmi))
    monkeypatch.setattr(kind, "load_lut", lambda self, path: path)
    monkeypatch.setitem(kind._slm_lib, hdmi, library)
    monkeypatch.setitem(kind._slm_lib_trace, hdmi, (1, 2))
    return library


@pytest.fixture
def hamamatsu(monkeypatch):
    """The library asks for one board, so it gets the first however many there are."""
    monkeypatch.setattr(module_of("slms.hamamatsu"), "Lcoslib", Library(success=1))


SANTEC, MEADOWLARK = "slms.santec.Santec", "slms.meadowlark.Meadowlark"


@pytest.mark.parametrize(("maker", "device"), [("santec", SANTEC), ("meadowlark", MEADOWLARK)])
def test_a_write_that_fails_is_an_error(request, maker, device):
    library = request.getfixturevalue(maker)
    with bench_with(device, {}).devices["slm1"] as slm:
        slm.show(LEVELS)
        assert np.array_equal(library.shown, LEVELS)
        library.is_unplugged = True
        with pytest.raises(DeviceError, match="slm1: showing a frame failed"):
            slm.fill(0)


def test_a_deep_meadowlark_panel_on_hdmi_is_left_to_the_screen_driver(meadowlark):
    meadowlark.bits = 10
    with pytest.raises(DeviceError, match=r'10 bits.*driver = "screen"'):
        bench_with(MEADOWLARK, {}).open()


@pytest.mark.parametrize(
    ("maker", "device", "first", "second"),
    [
        ("hamamatsu", "slms.hamamatsu.Hamamatsu", {}, {"serial_number": "LSH"}),
        ("santec", SANTEC, {"slm_number": 1}, {"slm_number": 2}),  # Both on display 2.
        ("meadowlark", MEADOWLARK, {"slm_number": 1}, {"slm_number": 2}),  # Its HDMI has one.
    ],
)
def test_one_panel_cannot_play_two_layers(request, maker, device, first, second):
    request.getfixturevalue(maker)
    size = {"resolution": (WIDTH, HEIGHT)} if maker == "hamamatsu" else {}
    bench = bench_with(device, first | size, second | size)
    with pytest.raises(DeviceBusy, match="slm2: it is the same instrument as slm1"):
        bench.open()
    assert not any(one.is_open for one in bench.devices.values())


def test_two_santec_panels_open_together(santec):
    second = {"slm_number": 2, "display_number": 3}
    with bench_with(SANTEC, {}, second) as bench:
        assert bench.slms[1].is_open and bench.slms[2].is_open


@pytest.mark.parametrize(("arguments", "full_scale"), [({}, 4095), ({"bitdepth": 8}, 255)])
def test_a_flir_camera_opens_with_no_gain_and_the_depth_that_is_asked_for(
    monkeypatch, arguments, full_scale
):
    class Node(SimpleNamespace):
        def GetAccessMode(self):
            return spin.RW

        def GetValue(self):
            return self.value

        def SetValue(self, value):
            self.value = value

        def GetMin(self):
            return 10

        def GetMax(self):
            return 10**7

    def saturated():
        is_deep = cam.PixelFormat.value is spin.PixelFormat_Mono16
        return np.full((1, 1), 0xFFF0, "u2") if is_deep else np.full((1, 1), 255, "u1")

    spin = MagicMock(SpinnakerException=OSError)
    cameras = spin.System.GetInstance().GetCameras()
    cameras.GetSize.return_value, cam = 1, cameras.GetByIndex(0)
    spin.CStringPtr().GetValue.return_value = "2401"
    for name in ("WidthMax", "HeightMax", "Width", "Height"):
        setattr(cam, name, Node(value=1))
    cam.OffsetX = cam.OffsetY = Node(value=0)
    cam.Gain, cam.ExposureTime = Node(value=12.0), Node(value=1e3)
    cam.PixelFormat = Node(value=spin.PixelFormat_Mono8)
    cam.GetNextImage().IsIncomplete.return_value = False
    cam.GetNextImage().GetNDArray = saturated
    flir = module_of("cameras.flir")
    monkeypatch.setattr(flir, "PySpin", spin)
    monkeypatch.setattr(flir.FLIR, "sdk", None)
    config = tiny_config().replace(
        camera=table("cameras.flir.FLIR", **arguments) | {"pixel_m": 3.45e-6}
    )
    with build_bench(config).camera as camera:
        assert cam.Gain.value == 0
        assert camera.grab().max() == camera.spec.full_scale == full_scale
