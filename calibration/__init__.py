"""Measuring a bench through its device interfaces, and fitting what was measured."""
