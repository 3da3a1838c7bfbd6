"""Refining an alignment, and finding the wavefronts, by fitting the model to camera frames."""

from calibration.fitting.routine import fit_model

__all__ = ["fit_model"]
