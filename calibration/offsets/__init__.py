"""Building a bench: how far each part is from the beam, before anything has been calibrated."""

from calibration.offsets.parts import PartOffset
from calibration.offsets.routine import Offsets, measure_offsets

__all__ = ["Offsets", "PartOffset", "measure_offsets"]
