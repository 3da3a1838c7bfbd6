"""Asking for all handwork at the start, so that the rest of a long run needs nobody."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from calibration.sweeps import CalibrationInputs
from labctl.bench import Bench
from labctl.bench.bench import OperatorNeeded
from labctl.measurement.deployment import set_up_network
from labctl.measurement.photometer import Photometer
from labctl.runs import RunContext

# Trained masks put at most about this share of the plain beam's power on one detector, with its
# speckle's peaks counted in.
_FOCUSED_SHARE = 0.1


@contextmanager
def left_alone(bench: Bench) -> Iterator[None]:
    """In this block, a filter stays in, and a person blocks the beam for dark frames only once."""
    bench.unattended = True
    bench.kept_darks = [] if bench.shutter is None else None
    try:
        yield
    finally:
        bench.unattended, bench.kept_darks = False, None


def settle_handwork(bench: Bench, params: CalibrationInputs, run: RunContext) -> None:
    """Have the optics turned, and a filter fitted that is dense enough for trained masks.

    It goes by the light that the calibration's temper has.
    """
    set_up_network(bench, params.calibration)
    geometry, spec, temper = bench.geometry, bench.camera.spec, params.calibration.temper
    Photometer(bench)  # It takes the dark frames.
    peak_rate = (temper.peak_rate if temper else 0) / 10**bench.optical_density
    beam_cells = math.pi / 8 * geometry.beam_diameter_m**2 / math.prod(geometry.cell_m)
    gain = max(_FOCUSED_SHARE * beam_cells / geometry.detector_px**2, 1)
    if (excess := gain * peak_rate * spec.min_exposure_s / spec.full_scale) > 1:
        try:
            # In half steps, since a filter that is too dense leaves speckle in the room's light.
            bench.fit_filter(bench.optical_density + math.ceil(2 * math.log10(excess)) / 2)
        except OperatorNeeded:
            run.warn("Trained masks may saturate the camera, and nobody is there to fit a filter.")
            return
    run.say("That was all the handwork. The bench can be left alone until the end.")
