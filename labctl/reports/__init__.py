"""Figures and reports, drawn from records alone."""

from labctl.reports.page import write_report

__all__ = ["write_report"]
