"""Measuring a bench through its device interfaces, and fitting what was measured."""

from calibration.steps import calibrate
from calibration.sweeps import CalibrationInputs, GreyLevelSampling, blank_calibration

__all__ = [
    "CalibrationInputs",
    "GreyLevelSampling",
    "blank_calibration",
    "calibrate",
]
