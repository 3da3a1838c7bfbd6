"""`labctl calibrate offsets`."""

import math
from collections.abc import Iterator

from labctl.runs import Record
from labctl.runs.events import FrameGrabbed
from labctl.workflows import fields
from labctl.workflows.bench_use import place_of, using_bench
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.records.headlines import Headline
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Result, Table


class PartVerdict(Result):
    """A plane or the camera. Its `verdict` is "good enough", "move it" or "not seen"."""

    part: str
    verdict: str
    advice: str


class OffsetsFound(Result):
    """Each plane's and the camera's middle from the beam, as [y, x] in its own picture.

    Rolls are from the input's, clockwise in that picture. Each plane has the gap behind it. What
    was not seen is None.
    """

    good_enough: bool
    offsets_m: list[list[float] | None]
    camera_offset_m: list[float] | None
    rolls_rad: list[float | None]
    camera_roll_rad: float | None
    gaps_m: list[float | None]
    parts: list[PartVerdict]
    frames: int
    measured_in: str

    def in_words(self) -> Iterator[str | Table]:
        def cell(value: float | None, scale: float, decimals: int = 0) -> str:
            return "" if value is None else f"{value * scale:z.{decimals}f}"

        offsets_m = [one or (None, None) for one in (*self.offsets_m, self.camera_offset_m)]
        rolls_rad, gaps_m = [*self.rolls_rad, self.camera_roll_rad], [*self.gaps_m, None]
        yield [
            {
                "part": one.part,
                "y (µm)": cell(y_m, 1e6),
                "x (µm)": cell(x_m, 1e6),
                "roll (°)": cell(roll_rad, 180 / math.pi, 1),
                "gap behind (mm)": cell(gap_m, 1e3),
                "verdict": one.verdict,
            }
            for one, (y_m, x_m), roll_rad, gap_m in zip(
                self.parts, offsets_m, rolls_rad, gaps_m, strict=True
            )
        ]
        if self.camera_offset_m is None:
            yield self.parts[-1].advice
        elif self.good_enough:
            yield "Every part is good enough. The calibration takes up the rest."
        else:
            yield from (one.advice for one in self.parts if one.advice)
            yield (
                "Directions are those of each part's own picture, which may be mirrored. "
                "The window's Align page gives them as you see them."
            )
        yield f"Measured on the {self.measured_in}, in {self.frames} frames."


def _parts_to_move(record: Record) -> Headline:
    rows = record.rows("PartMeasured", ["advice"])
    return Headline("Parts to move", sum(bool(row["advice"]) for row in rows), "")


class MeasureOffsets(Job):
    """Find how far each panel and the camera is from the beam, and say which to move by hand."""

    title = "Offsets of the parts"
    commands = (Command("calibrate offsets"),)
    runs = (RunKind("measure_offsets", title, _parts_to_move, is_whole_job=True),)

    bench: fields.BenchFile

    def run(self, lab: Lab) -> OffsetsFound:
        from calibration.offsets import measure_offsets
        from calibration.offsets.parts import GOOD

        frames = 0

        def count(update: object) -> None:
            nonlocal frames
            frames += isinstance(update, FrameGrabbed)

        lab.runner.sinks.append(count)
        try:
            with using_bench(lab, self.bench) as bench:
                found = lab.runner.run(measure_offsets, bench, None)
        finally:
            lab.runner.sinks.remove(count)
        lab.display.display(found)
        *planes, camera = parts = found.parts
        offsets_m = [None if one.offset_m is None else list(one.offset_m) for one in parts]
        return OffsetsFound(
            good_enough=all(one.verdict == GOOD for one in parts),
            offsets_m=offsets_m[:-1],
            camera_offset_m=offsets_m[-1],
            rolls_rad=[one.roll_rad for one in planes],
            camera_roll_rad=camera.roll_rad,
            gaps_m=[one.gap_m for one in parts[1:]],
            parts=[
                PartVerdict(part=one.name, verdict=one.verdict, advice=one.advice())
                for one in parts
            ],
            frames=frames,
            measured_in=place_of(bench),
        )
