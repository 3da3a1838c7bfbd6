"""Layouts that people build, as starting points for a bench file."""

from typing import Any

from labctl.bench.config import BenchConfig, simulated_config
from labctl.core.errors import InputError
from labctl.core.geometry import Geometry
from labctl.core.planes import PlaneOptions

_FULL_HD = (1080, 1920)
_THIRD = _FULL_HD[1] // 3


def _lc2012(layers: int, gap_m: float = 0.2794, wavelength_m: float = 532e-9) -> Geometry:
    return Geometry(gaps_m=(gap_m,) * (layers + 1), wavelength_m=wavelength_m)


TEMPLATES: dict[str, Geometry] = {
    "lc2012": Geometry(),
    # A miniature, on which every step takes seconds.
    "small": Geometry(
        panel_shape=(80, 80),
        gaps_m=(0.08,) * 4,
        beam_diameter_m=1.4e-3,
        input_px=28,
        window_px=56,
        detector_px=4,
    ),
    "two-layers": _lc2012(2),
    "five-layers": _lc2012(5),
    "red-150mm": _lc2012(3, 0.15, 633e-9),
    "red-400mm": _lc2012(3, 0.4, 633e-9),
    # A mirror 75 mm before the panel sends the beam back to it, one third further along each time.
    "dmd-lcos": Geometry(
        pitch_m=8e-6,
        fill_factor=0.93,
        panel_shape=_FULL_HD,
        gaps_m=(0.2, 0.15, 0.15, 0.2),
        beam_diameter_m=2.8e-3,
        input_px=80,
        window_px=128,
        detector_px=8,
        planes=(
            PlaneOptions(kind="dmd", pitch_m=7.56e-6, fill_factor=0.92, neuron_px=4),
            *(
                PlaneOptions(
                    kind="phase",
                    slm=1,
                    region=(0, left, _FULL_HD[0], _THIRD),
                    neuron_px=4,
                    incidence_deg=2,
                )
                for left in range(0, _FULL_HD[1], _THIRD)
            ),
        ),
    ),
}


# What a template's simulated devices do not have as the owner's bench does.
_OTHER_CAMERA = {"driver": "simulated", "shape": [1200, 1920], "pixel_m": 5.86e-6, "bit_depth": 12}
_DEVICES: dict[str, dict[str, Any]] = {
    "small": {
        "camera": {"driver": "simulated", "shape": [240, 256], "pixel_m": 9e-6},
        "shutter": {"driver": "simulated"},
    },
    "red-150mm": {"camera": _OTHER_CAMERA},
    "red-400mm": {"camera": _OTHER_CAMERA},
    "dmd-lcos": {"meter": None},
}


def template_config(name: str, preset: str = "typical", seed: int = 0) -> BenchConfig:
    """A simulated bench of that layout."""
    if name not in TEMPLATES:
        raise InputError(f"There is no template '{name}'. Choose one of {', '.join(TEMPLATES)}.")
    config = simulated_config(preset, seed, TEMPLATES[name])
    return config.replace(name=name, **_DEVICES.get(name, {}))
