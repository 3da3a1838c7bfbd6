"""Fringes and stripes give a layer's phase only up to its sign. A hologram shows which it is."""

from dataclasses import dataclass

from calibration.alignment.beam import BeamView
from calibration.alignment.holograms import TO_FIND, Holograms, take_holograms
from calibration.alignment.layouts import check_layout
from calibration.alignment.locating import Sighting, locate_all
from calibration.camera_references import CameraReferences
from calibration.monitored import monitored
from labctl.bench import Bench
from labctl.core.errors import MeasurementError
from labctl.measurement.deployment import set_up_network
from labctl.measurement.photometer import Photometer
from labctl.models.calibration import Calibration
from labctl.runs import Event, RunContext, emits

# The beat's phase is good to a few tenths of a radian, so a smaller sine proves nothing.
_LEAST_SINE = 0.3


@dataclass(frozen=True)
class SignSettled(Event):
    slm: int
    # −1 if the curve had to be reversed.
    sign: int
    # The correlation between the plane's holograms and their model.
    match: float


def sign_seen(holograms: Holograms, sighting: Sighting) -> int:
    """1 if the phase runs as the curve says, −1 if it runs the other way, and 0 if unclear."""
    contrasts = holograms.contrast, sighting.contrast
    if any(abs(contrast.imag) <= _LEAST_SINE * abs(contrast) for contrast in contrasts):
        return 0
    return 1 if holograms.contrast.imag * sighting.contrast.imag > 0 else -1


@emits(monitored, SignSettled)
def settle_signs(bench: Bench, calibration: Calibration, run: RunContext) -> list[int]:
    """For each layer, the sign by which its phase curve has to be multiplied."""
    geometry = bench.geometry
    check_layout(geometry, bench.camera.spec)
    set_up_network(bench, calibration)

    def measure(run: RunContext) -> tuple[BeamView, list[Holograms]]:
        return take_holograms(bench, Photometer(bench), calibration, geometry.layers, TO_FIND, run)

    references = CameraReferences(bench, calibration)
    view, taken = monitored(bench, references, run, measure)
    signs = []
    for holograms, sighting in zip(taken, locate_all(view, taken, geometry), strict=True):
        if not (sign := sign_seen(holograms, sighting)):
            raise MeasurementError(
                f"{holograms.plane.name} changes the light's phase too little to show which way. "
                "Check its polarisers, or the laser's polarisation if it is a reflective panel."
            )
        run.emit(SignSettled(holograms.plane.index, sign, sighting.match))
        signs.append(sign)
    return signs
