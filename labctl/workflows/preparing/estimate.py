"""How many camera frames a preparation takes, and how long those take."""

from collections.abc import Sequence
from statistics import fmean

from calibration.alignment.holograms import TO_FIND, TO_MEASURE, patterns_for
from calibration.fitting.routine import PROBES
from calibration.in_place import frames_in_place
from calibration.twin.routine import RANDOM_FRAMES
from labctl.bench.temper import Temper
from labctl.core.geometry import Geometry
from labctl.core.options.sampling import GreyLevelSampling
from labctl.devices import CameraSpec
from labctl.workflows.preparing.retouching import twin_frames

# What the monitor's checks and changes of exposure add to a run of frames, and to its start.
_CALIBRATING_SHARE, _CLASSIFYING_SHARE, _START_FRAMES = 1.4, 1.08, 15
_TEMPER_FRAMES, _TEMPER_FRAMES_PER_PLANE = 50, 17
# Until the bench has been timed, its panels are taken to settle as LC 2012s may.
_USUAL_SETTLING_S = 0.15
# To expose and read a frame, and for all the handwork.
_FRAME_S, _HANDWORK_S = 0.06, 35


def frames_for(
    steps: Sequence[str],
    images: int,
    sampling: GreyLevelSampling,
    geometry: Geometry,
    camera: CameraSpec,
    input_mode: str = "binary",
) -> int:
    """For those steps, which may include "temper", "follow" and "retouch", and so many images."""
    planes = geometry.beam_path

    def checked(frames: int) -> float:
        return _CALIBRATING_SHARE * frames + _START_FRAMES

    def holograms(cells: int) -> int:
        return 2 + sum(2 * patterns_for(plane, geometry, camera, cells) for plane in planes)

    in_place = checked(frames_in_place(geometry, sampling)) + checked(holograms(TO_FIND))
    each = {
        "temper": _TEMPER_FRAMES + _TEMPER_FRAMES_PER_PLANE * len(planes),
        "angles": 100 * len(geometry.layers),
        "slm0-phase": checked(2 * sampling.levels),
        "phase": len(geometry.layers) * checked(2 * sampling.levels),
        "in-place": in_place,
        "cross-check": in_place,
        "align": checked(holograms(TO_MEASURE)),
        "fit": checked(PROBES) + len(planes),
        "twin": checked(RANDOM_FRAMES),
        "input-curve": checked(2 * sampling.levels),
        "follow": holograms(TO_FIND) + checked(PROBES),
        "retouch": checked(twin_frames(input_mode)),
    }
    total = sum(each.get(step, 0) for step in steps) + _CLASSIFYING_SHARE * images + _START_FRAMES
    return int(round(total, -1))


def minutes_for(frames: int, temper: Temper | None, stated_s: Sequence[float]) -> float:
    """On the bench's clock, with the handwork and without the computing.

    `stated_s` has the bench file's wait for each plane.
    """
    settling_s = _USUAL_SETTLING_S
    if temper is not None:
        settling_s = fmean(temper.wait_s(*one) for one in enumerate(stated_s))
    return (frames * (settling_s + _FRAME_S) + _HANDWORK_S) / 60
