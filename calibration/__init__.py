"""Measuring a bench through its device interfaces, and fitting what was measured."""

from calibration.steps import all_steps, calibrate
from calibration.sweeps import Calibrating, Sweep, blank_calibration

__all__ = ["Calibrating", "Sweep", "all_steps", "blank_calibration", "calibrate"]
