"""Figures and tables, described from the rows of a record or of a running job."""
