"""The monitor of a bench's health, for calibrations and measurements. See docs/watchdog.md.

`monitor` checks, holds readings and recovers, and `baseline` decides what counts as a change.
What is shown and read differs from one job to another, and is a subclass of `References`.
"""
