import subprocess
import sys

import pytest

from labctl import InputError, Record, Runner, open_bench, simulated_config
from labctl.bench import build_bench, save_bench_config
from labctl.devices import DeviceBusy
from labctl.workflows.records.catalogue import catalogue
from tests.runs.ordeal import Ordeal
from tests.support import SMALL

HOLDER = """
import sys, labctl
def hold(bench, params, run):
    run.say("first")
    print(flush=True)
    input()
with labctl.open_bench(sys.argv[1]) as bench:
    labctl.Runner(sys.argv[2]).run(hold, bench, None)
"""


def test_kills_lose_no_row_and_resuming_doubles_none(tmp_path):
    assert Ordeal().kill(tmp_path, 8) == 8


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size")
def test_a_full_disk_loses_no_row(tmp_path):
    assert max(Ordeal().starve(tmp_path, 3)) > 0


def test_another_program_reads_a_running_record_and_takes_the_bench_only_after_a_crash(tmp_path):
    bench = tmp_path / "bench.toml"
    save_bench_config(simulated_config(geometry=SMALL), bench)
    command = [sys.executable, "-c", HOLDER, bench, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        (entry,) = catalogue(tmp_path)
        assert entry.status == "running" and entry.record.rows("Notice")[0]["text"] == "first"
        with pytest.raises(InputError, match="is running"):
            Runner(tmp_path).resume(entry.path, print, None, None)
        with pytest.raises(DeviceBusy, match="another labctl program"):
            open_bench(bench)
        holder.kill()
    assert Record(entry.path).status == catalogue(tmp_path)[0].status == "interrupted"
    with open_bench(bench) as opened:
        assert opened.camera.is_open


@pytest.mark.parametrize("kept", [0.001, 0.01, 0.5])
def test_a_killed_record_that_is_damaged_too_hides_no_other(tmp_path, kept):
    def copy_while_open(bench, params, run):
        content = next(tmp_path.glob("*.h5")).read_bytes()
        (tmp_path / "killed.h5").write_bytes(content)
        (tmp_path / "cut.h5").write_bytes(content[: int(kept * len(content))])

    Runner(tmp_path).run(copy_while_open, None, None)
    found = {entry.path.name: entry.status for entry in catalogue(tmp_path)}
    assert (found.pop("killed.h5"), found.pop("cut.h5")) == ("interrupted", "unreadable")
    assert list(found.values()) == ["completed"]


def test_an_instrument_is_claimed_whichever_file_names_it(tmp_path):
    shutter = {"driver": "sc10", "port": str(tmp_path)}
    first, second = (build_bench(simulated_config(seed=n).replace(shutter=shutter)) for n in (0, 1))
    first.claims.take()
    with pytest.raises(DeviceBusy, match="shutter: it is in use"):
        second.open()
    first.close()
    second.claims.take()
    second.close()
