"""Registration: where the beam, the panels and the camera are, from patterns that we supply."""

from calibration.alignment.routine import align

__all__ = ["align"]
