"""What the Calibrate page tells the operator about each routine."""

from dataclasses import dataclass, field

from calibration.steps import STEPS
from labctl.devices.operator import DoubleSlit, FarCamera, MeterBehind, RestoreBeamPath, Setup

EVERYTHING, DRIFT = "all", "drift"


@dataclass(frozen=True)
class Routine:
    title: str
    story: str
    setup: Setup = field(default_factory=RestoreBeamPath)
    # The step that must have been done before it.
    after: str = ""


_KNOWN = {
    "angles": Routine(
        "Angles",
        "Searches the polarisers' and plates' angles, by motor or by hand. It outdates all curves.",
        MeterBehind(0),
    ),
    "amplitude": Routine(
        "Amplitude",
        "Sweeps each SLM's grey levels with the power meter behind it, one panel after another.",
        MeterBehind(0),
    ),
    "slm0-phase": Routine(
        "SLM0's phase",
        "Reads SLM0's phase from the rings of a small square, with the camera far behind it.",
        FarCamera(),
        "amplitude",
    ),
    "phase": Routine(
        "Phase",
        "Follows the shift of double-slit fringes on each layer in turn.",
        DoubleSlit(1),
        "amplitude",
    ),
    "in-place": Routine("Curves in place", "Measures amplitude and phase with nothing moved."),
    "cross-check": Routine(
        "Cross-check", "Measures the curves in place, and compares them.", after="phase"
    ),
    "align": Routine(
        "Alignment", "Finds the beam, each panel and the camera from holograms.", after="phase"
    ),
    "fit": Routine(
        "Model fit", "Refines the alignment and finds wavefronts from speckle.", after="align"
    ),
    "twin": Routine(
        "Twin", "Learns dust, ripple and crosstalk, which the fit has no formula for.", after="fit"
    ),
    "input-curve": Routine(
        "SLM0's curve",
        "Measures what grey and phase inputs need, with nothing moved.",
        after="fit",
    ),
}
ROUTINES = {
    EVERYTHING: Routine(
        "Full calibration",
        "Takes the steps that suit this bench, and asks you for each set-up when it is needed.",
    ),
    **{name: _KNOWN.get(name, Routine(name.capitalize(), "")) for name in STEPS},
    DRIFT: Routine("Drift check", "Checks in a few frames that nothing has moved.", after="align"),
}
