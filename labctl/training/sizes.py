"""The sizes of the image and of the masks, which belong to a training and not to its bench."""

from collections.abc import Callable

from labctl.core.errors import InputError
from labctl.core.geometry import SIZES, Geometry

# With many labels, validation images found these as accurate as the paper's sizes. They leave
# under a third of the neurons to compute. Only a long training can use the larger masks.
_SMALLER = {"input_px": 56, "detector_px": 8}
_WINDOW_PX = {"quick": 128, "full": 144}
# The paper's experiments have so many labels, and keep its sizes.
_FEW_LABELS = 3
# A detector must be at least so many of the finest spots wide that the last mask can focus.
_SPOTS_ACROSS = 4


def sized(
    geometry: Geometry,
    labels: int,
    input_px: int | None = None,
    window_px: int | None = None,
    earlier: Geometry | None = None,
    say: Callable[[str], None] = lambda _: None,
    effort: str = "quick",
) -> Geometry:
    """`geometry` with the sizes for a training of so many labels.

    Those that are given come first, then those that `geometry` states, and then those of the
    `earlier` model that the training starts from. Failing these, many labels get smaller ones.
    """
    if earlier is not None and not geometry.states_sizes:
        geometry = sized_like(geometry, earlier)
    if input_px or window_px:
        return _with_given(geometry, input_px or geometry.input_px, window_px)
    if labels <= _FEW_LABELS or geometry.states_sizes:
        return geometry
    sizes = _SMALLER | {"window_px": _WINDOW_PX[effort]}
    smaller = geometry.replace(**{key: sizes[key] for key in geometry.open_sizes})
    if not _focuses(smaller):
        return geometry
    say(
        f"With {labels} labels, labctl chose images of {smaller.input_px} px and masks of "
        f"{smaller.window_px} px, which train faster than {geometry.input_px} and "
        f"{geometry.window_px} px. To choose yourself, give --input-px and --window-px."
    )
    return smaller


def sized_like(geometry: Geometry, other: Geometry) -> Geometry:
    """`geometry` with the image, masks and detectors of `other`, if they have as many layers."""
    if len(geometry.layers) != len(other.layers):
        return geometry
    windows = [plane.window_px for plane in other.planes] or [None] * len(geometry.planes)
    planes = [one.replace(window_px=px) for one, px in zip(geometry.planes, windows, strict=False)]
    return geometry.replace(planes=planes, **{key: getattr(other, key) for key in SIZES})


def _with_given(geometry: Geometry, input_px: int, window_px: int | None) -> Geometry:
    if not geometry.planes and input_px > (side_px := window_px or geometry.window_px):
        raise InputError(
            f"An image of {input_px} px is larger than masks of {side_px} px. "
            "Give a smaller --input-px, or a larger --window-px."
        )
    if window_px is None:
        return geometry.replace(input_px=input_px)
    planes = [plane.replace(window_px=None) for plane in geometry.planes]
    return geometry.replace(input_px=input_px, window_px=window_px, planes=planes)


def _focuses(geometry: Geometry) -> bool:
    last = geometry.layers[-1]
    spot_px = geometry.wavelength_m * last.gap_m / (last.window_px * min(last.pitch_m) ** 2)
    return _SPOTS_ACROSS * spot_px <= geometry.detector_px
