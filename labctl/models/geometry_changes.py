"""What a change of geometry does to an alignment, and which changes make a calibration unfit."""

import math
from typing import Any

from labctl.core.geometry import Geometry
from labctl.optics.alignment import Alignment, PanelPose
from labctl.optics.wavefronts import narrowed, wavefront_spans_px

# With another of these, it is other light or other panels, and nothing measured still holds.
OUTDATING_EVERYTHING = {
    "layers", "wavelength_m", "kind", "slm", "pitch_m", "panel_shape", "incidence_deg"
}  # fmt: skip
# With another of these, the curves hold, but the neurons lie elsewhere.
OUTDATING_ALIGNMENT = {"region", "neuron_px"}
# A ruler, `align` and `fit` agree on a gap to about this share of it.
_GAP_TOLERANCE = 0.02


def is_same_gap(one_m: float, other_m: float) -> bool:
    return math.isclose(one_m, other_m, rel_tol=_GAP_TOLERANCE)


def misfits(
    made_for: Geometry, alignment: Alignment, bench: Geometry
) -> dict[str, tuple[object, object]]:
    """The keys in which the bench differs from the one that was calibrated, with both values."""
    if len(made_for.layers) != len(bench.layers):
        return {"layers": (len(made_for.layers), len(bench.layers))}
    old, new = _facts(made_for), _facts(bench)
    found = {key: (old[key], new[key]) for key in old if not _is_equal(old[key], new[key])}
    if "panel_shape" in found:  # A region is the whole panel unless it is given.
        found.pop("region", None)
    gaps = zip(bench.gaps_m, made_for.gaps_m, alignment.gaps_m, strict=True)
    if not all(is_same_gap(now, stated) or is_same_gap(now, seen) for now, stated, seen in gaps):
        found["gaps_m"] = made_for.gaps_m, bench.gaps_m
    return found


def covers(measured: Geometry, wanted: Geometry) -> bool:
    """Whether the image and each mask of `wanted` lie within those that were measured."""
    pairs = zip(measured.beam_path, wanted.beam_path, strict=True)
    return all(then.window_px >= now.window_px for then, now in pairs)


def follow_geometry(
    old: Geometry, before: Alignment, new: Geometry, given: Alignment
) -> tuple[Alignment, set[str]]:
    """The alignment that goes with the `new` geometry, and the steps that no longer hold.

    `before` went with the `old` geometry. Whatever the caller has changed in `given` stands.
    """
    alignment, outdated = given, set()
    if len(new.layers) != len(old.layers):
        return (Alignment.nominal(new) if given == before else given), {"align", "fit"}
    if given.gaps_m == before.gaps_m:
        gaps = zip(new.gaps_m, old.gaps_m, given.gaps_m, strict=True)
        gaps_m = tuple(found if _is_equal(now, stated) else now for now, stated, found in gaps)
        if gaps_m != given.gaps_m:
            alignment, outdated = alignment.replace(gaps_m=gaps_m), {"align", "fit"}
    if given.beam == before.beam and not _is_equal(new.beam_diameter_m, old.beam_diameter_m):
        alignment = alignment.replace(beam=given.beam.replace(diameter_m=new.beam_diameter_m))
        outdated.add("fit")
    if given.panels == before.panels:
        alignment = alignment.replace(panels=_with_wavefronts_resized(given, old, new))
        if not covers(old, new):
            outdated.add("fit")
    if not _is_equal(_facts(new)["fill_factor"], _facts(old)["fill_factor"]):
        outdated.add("fit")
    return (alignment.replace(mismatch=None) if outdated else alignment), outdated


def _with_wavefronts_resized(alignment: Alignment, old: Geometry, new: Geometry) -> list[PanelPose]:
    """A wavefront's modes are scaled to its window, and say nothing of what lies beyond it."""
    if not covers(old, new):
        return [pose.replace(wavefront_rad=()) for pose in alignment.panels]
    spans_px = zip(wavefront_spans_px(old), wavefront_spans_px(new), strict=True)
    return [
        pose.replace(wavefront_rad=narrowed(pose.wavefront_rad, now / then))
        for pose, (then, now) in zip(alignment.panels, spans_px, strict=True)
    ]


def _facts(geometry: Geometry) -> dict[str, Any]:
    """What the hardware fixes, by its key in a bench file: one value, or a list by plane."""
    each = [
        {key: getattr(plane, key) for key in ("kind", "slm", "panel_shape", "fill_factor")}
        | {key: getattr(plane, key) for key in OUTDATING_ALIGNMENT}
        | {"pitch_m": plane.pixel_m, "incidence_deg": round(math.degrees(plane.incidence_rad), 9)}
        for plane in geometry.beam_path
    ]
    lists = {key: [one[key] for one in each] for key in sorted(each[0])}
    shared = {key: values[0] for key, values in lists.items() if len(set(values)) == 1}
    return {"wavelength_m": geometry.wavelength_m} | lists | shared


def _is_equal(one: Any, other: Any) -> bool:
    """But for rounding, such as a form's in going from nanometres to metres."""
    if isinstance(one, list) and isinstance(other, list):
        return all(map(_is_equal, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other)
    return bool(one == other)
