"""Values that a notebook can show."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labctl.reports.charts import Drawing


class DrawsItself:
    """A notebook shows its `figure` when it is the last value of a cell."""

    def figure(self) -> "Drawing":
        """What a notebook shows of it. Its `save` writes a PNG, PDF or SVG file."""
        # Figures stand on a higher floor, and are loaded only when one is wanted.
        from labctl.reports.portraits import portrait

        return portrait(self)

    def _repr_png_(self) -> bytes:
        return self.figure().png()
