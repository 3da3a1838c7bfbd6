"""Network shares and Windows' colour management, with the operating system's answers mocked."""

import ctypes
import struct
import tempfile
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from labctl.core import desktop, shares
from labctl.core.colour_management import managed_monitor_paths
from labctl.core.errors import LabctlError
from labctl.measurement.diagnosis.computer_checks import check_computer
from labctl.runs import Event, Record, Runner, emits, spool
from labctl.workflows import Lab, RunDoctor, run
from tests.support import tiny_config


@dataclass(frozen=True)
class Count(Event):
    number: int


@pytest.fixture
def share(tmp_path, monkeypatch):
    for name in ("share", "local"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(shares, "is_on_a_share", lambda path: "share" in path.parts)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "local"))
    monkeypatch.setattr(spool, "_LEAST_INTERVAL_S", 0)
    monkeypatch.setattr(spool, "_WAIT_PER_COPY", 0)
    return tmp_path / "share"


def numbers_in(path):
    return [row["number"] for row in Record(path).rows(Count)]


def test_the_nearest_mount_says_whether_a_folder_is_on_a_share(tmp_path, monkeypatch):
    if tmp_path.drive:
        pytest.skip("Windows tells a share by its name")
    systems = {"/": "ext4", "/mnt/lab": "cifs", "/mnt/lab/usb": "vfat"}
    mounts = [SimpleNamespace(mountpoint=at, fstype=kind) for at, kind in systems.items()]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    places = ["/mnt/lab/runs", "/mnt/labour", "/mnt/lab/usb/runs"]
    assert [shares.is_on_a_share(tmp_path / one) for one in places] == [True, False, False]


def test_a_record_on_a_share_is_only_ever_replaced_whole(share):
    @emits(Count)
    def count(bench, params, run):
        for number in range(3):
            before = runner.written[0].stat().st_ino
            run.emit(Count(number))
            assert runner.written[0].stat().st_ino != before
            assert numbers_in(runner.written[0]) == list(range(number + 1))

    (runner := Runner(share)).run(count, None, None)
    assert Record(runner.written[0]).status == "completed"
    assert not list((share.parent / "local").glob("*.h5"))


def test_a_share_that_goes_away_costs_no_row(share, monkeypatch):
    def gone(*_):
        raise OSError("The network name is no longer available")

    @emits(Count)
    def count(bench, params, run):
        run.emit(Count(0))
        monkeypatch.setattr(spool.shutil, "copyfile", gone)
        run.emit(Count(1))

    with pytest.raises(LabctlError, match="whole record is kept as") as caught:
        (runner := Runner(share)).run(count, None, None)
    (kept,) = (share.parent / "local").glob("*.h5")
    assert str(kept) in str(caught.value)
    assert (numbers_in(runner.written[0]), numbers_in(kept)) == ([0], [0, 1])


def test_the_doctor_names_a_share(share):
    found = run(RunDoctor(bench=tiny_config(), optical=False), Lab(Runner(share)))
    assert not found["faults"] and "network share" in found["findings"][0]["message"]


def test_the_doctor_names_a_screen_with_automatic_colour_management(monkeypatch):
    """The mock reads and writes bytes at the offsets of Windows' own structures."""
    monitors = {7: ("DESK", 0b0001), 8: ("SLM", 0b0111)}

    def sizes(flags, paths, modes):
        paths._obj.value, modes._obj.value = 2, 4

    def query(flags, count, paths, *_):
        for at, output in enumerate(monitors):
            struct.pack_into("<I", paths, 72 * at + 28, output)

    def describe(pointer):
        kind, size, _, output = struct.unpack_from("<IIQI", packet := pointer._obj)
        assert size == ctypes.sizeof(packet) == {2: 420, 9: 32}[kind]
        if kind == 2:
            struct.pack_into("256s", packet, 164, monitors[output][0].encode("utf-16-le"))
        else:
            struct.pack_into("<I", packet, 20, monitors[output][1])

    user32 = SimpleNamespace(
        GetDisplayConfigBufferSizes=sizes,
        QueryDisplayConfig=query,
        DisplayConfigGetDeviceInfo=describe,
    )
    monkeypatch.setattr(desktop, "colour_managed_screens", lambda: managed_monitor_paths(user32))
    screens = {
        f"slm{at}": {"driver": "screen", "screen": s} for at, s in enumerate(("DESK", "SLM"))
    }
    (finding,) = check_computer(tiny_config().replace(**screens), None)
    assert (finding.device, finding.status) == ("slm1", "fault")
    assert "automatic colour management" in finding.message
