from pathlib import Path

import pytest

from labctl.bench import (
    Discovery,
    Found,
    build_bench,
    draft_config,
    load_bench_config,
    save_bench_config,
)
from labctl.core.errors import InputError
from labctl.devices import SdkMissing
from tests.hardware.rig import changed

EXAMPLE = Path(__file__).parents[2] / "examples" / "real-bench.toml"


def test_the_example_builds_without_any_sdk_or_instrument():
    bench = build_bench(EXAMPLE)
    assert bench.nature == "real" and not any(d.is_open for d in bench.devices.values())


def test_a_saved_bench_loads_as_it_was_and_overwrites_nothing(tmp_path):
    config = changed(load_bench_config(EXAMPLE), "camera", dll_folder=r"C:\tools\new")
    config = config.replace(name='Zoë\'s "bench" #2\n[slm0]')
    save_bench_config(config, tmp_path / "bench.toml")
    with pytest.raises(InputError, match="exists"):
        save_bench_config(config.replace(name="other"), tmp_path / "bench.toml")
    assert load_bench_config(tmp_path / "bench.toml") == config


def test_a_stored_bench_that_never_flushed_opens_and_is_saved_without_that(tmp_path):
    camera = {"driver": "slmsuite", "device": "maker.Camera", "pixel_m": 5e-6}
    config, path = load_bench_config(EXAMPLE).replace(camera=camera), tmp_path / "bench.toml"
    save_bench_config(config, path)
    clean = path.read_text("utf-8")
    path.write_text(clean.replace("pixel_m = 5e-06", "pixel_m = 5e-06\nflushes = 0"), "utf-8")
    assert path.read_text("utf-8") != clean
    save_bench_config(build_bench(path).config, path, overwrite=True)
    assert path.read_text("utf-8") == clean
    assert config.replace(camera=camera | {"flushes": 2}).camera.options["flushes"] == 2


def test_a_file_saved_by_notepad_is_the_same_bench(tmp_path):
    path = tmp_path / "bench.toml"
    path.write_text(EXAMPLE.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert load_bench_config(path) == load_bench_config(EXAMPLE)


@pytest.mark.parametrize(
    "typed",
    [
        lambda text: text.replace("format_version = 1", 'format_version = "1"'),
        lambda text: text.replace('"screen"', '"Screen"'),
    ],
    ids=["quoted version", "capital"],
)
def test_a_typed_file_is_the_same_bench(tmp_path, typed):
    (tmp_path / "bench.toml").write_text(typed(EXAMPLE.read_text("utf-8")), "utf-8")
    assert load_bench_config(tmp_path / "bench.toml") == load_bench_config(EXAMPLE)


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        (lambda text: f"```toml\n{text}```\n", "line 1.*code fence"),
        (lambda text: text.replace("name = ", "name\xa0= "), r"line \d+.*no-break"),
    ],
)
def test_what_a_page_left_in_a_pasted_file_is_named(tmp_path, pasted, cause):
    (tmp_path / "bench.toml").write_text(pasted(EXAMPLE.read_text("utf-8")), "utf-8")
    with pytest.raises(InputError, match=cause):
        load_bench_config(tmp_path / "bench.toml")


@pytest.mark.parametrize("folder", [r"C:\Program Files\Thorlabs", r"C:\tools\bin"])
def test_a_windows_path_in_double_quotes_is_explained(tmp_path, folder):
    text = EXAMPLE.read_text("utf-8").replace("[camera]", f'[camera]\ndll_folder = "{folder}"')
    (tmp_path / "bench.toml").write_text(text, "utf-8")
    with pytest.raises(InputError, match="single quotes"):
        load_bench_config(tmp_path / "bench.toml")


def test_a_draft_says_what_is_missing():
    screens = [Found("slm", "screen", n, {"driver": "screen", "screen": n}) for n in "ABCD"]
    missing = SdkMissing("camera", "no SDK", "Install ThorCam.")
    with pytest.raises(InputError, match="needs 4 SLM screens, and this computer has 3"):
        draft_config(Discovery(tuple(screens[:3]), ()))
    with pytest.raises(InputError, match="Install ThorCam"):
        draft_config(Discovery(tuple(screens), (missing,)))
    camera = Found("camera", "thorlabs", "camera", {"driver": "thorlabs"})
    port = Found("shutter", "sc10", "COM3", {"driver": "sc10", "port": "COM3"})
    draft = draft_config(Discovery((*screens, camera, port), ()))
    assert draft.camera.driver == "thorlabs" and draft.shutter is None
