"""Anyone's fringe frames, from a folder or a multi-page TIFF, read as bands."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from calibration.fringe_levels import listed_levels
from calibration.fringes import Band
from labctl.core.errors import InputError
from labctl.data.pictures import read_pages, read_picture

# A band is thinned to between this many rows and twice as many.
_ROWS = 96


@dataclass(frozen=True)
class FringeFrame:
    grey: int
    # The signal band, then any reference band. Empty if the file could not be used.
    bands: tuple[Band, ...]
    saturated_share: float = 0.0
    problem: str = ""


def parse_span(text: str, option: str) -> slice:
    """From the first index up to, but not including, the second."""
    match = re.fullmatch(r"\s*(\d+)\s*:\s*(\d+)\s*", text)
    if not match or int(match[1]) >= int(match[2]):
        raise InputError(
            f"{option} must be FIRST:END with FIRST below END, such as 176:257, not '{text}'."
        )
    return slice(int(match[1]), int(match[2]))


def read_frames(
    files: Sequence[tuple[int, Path]], rows: dict[str, slice], columns: slice | None
) -> list[FringeFrame]:
    """A frame for each grey level and file. One that cannot be used says why."""
    frames, shapes, failure = [], [], None
    for grey, path in files:
        try:
            picture = read_picture(path)
            shapes.append(picture.shape)
            frames.append(_cut(grey, picture, rows, columns))
        except InputError as error:
            failure = failure or error
            shapes[len(frames) :] = [()]
            frames.append(FringeFrame(grey, (), problem="unreadable"))
    if failure and sum(not frame.bands for frame in frames) > len(frames) / 2:
        raise failure
    usual = max(filter(None, shapes), key=shapes.count)
    return [
        frame if shape in (usual, ()) else FringeFrame(frame.grey, (), problem="wrong size")
        for frame, shape in zip(frames, shapes, strict=True)
    ]


def with_references(
    signals: Sequence[FringeFrame], references: Sequence[FringeFrame]
) -> list[FringeFrame]:
    """Join bands that came in separate files. The repeats of a level are paired in their order."""
    counts = [Counter(frame.grey for frame in frames) for frames in (signals, references)]
    waiting = {grey: [one for one in references if one.grey == grey] for grey in counts[0]}
    frames = []
    for signal in signals:
        if counts[0][signal.grey] != counts[1][signal.grey]:
            frames.append(FringeFrame(signal.grey, (), problem="no matching reference"))
            continue
        reference = waiting[signal.grey].pop(0)
        problem = signal.problem or reference.problem
        bands = () if problem else signal.bands + reference.bands
        frames.append(replace(signal, bands=bands, problem=problem))
    if sum(not frame.bands for frame in frames) > len(frames) / 2:
        raise InputError(
            "Most signal frames have no reference frame of their own. --names and "
            "--reference-names must match as many frames of each level."
        )
    return frames


def read_stack(
    path: Path, levels: str | None, first: int, rows: dict[str, slice], columns: slice | None
) -> list[FringeFrame]:
    """The pages of one TIFF, whose grey levels are `levels`, as START:STOP:STEP."""
    pages = [_cut(0, page, rows, columns) for page in read_pages(path)]
    if len(pages) == 1:
        raise InputError(f"{path} is one picture. Give the folder that holds the whole sweep.")
    greys = listed_levels(levels, first, len(pages), f"{path} has {len(pages)} pages")
    if len({tuple(band.shape for band in page.bands) for page in pages}) > 1:
        raise InputError(f"The pages of {path} differ in width. Choose some --columns of them.")
    return [replace(page, grey=grey) for page, grey in zip(pages, greys, strict=True)]


def _cut(
    grey: int, picture: np.ndarray, rows: dict[str, slice], columns: slice | None
) -> FringeFrame:
    height, width = picture.shape
    columns = columns or slice(0, width)
    spans = [(name, span, height, "rows") for name, span in rows.items()]
    for name, span, size, unit in (*spans, ("--columns", columns, width, "columns")):
        if (span.stop or 0) > size:
            raise InputError(
                f"{name} {span.start}:{span.stop} is outside the image, which has {size} {unit}."
            )
    bands = [picture[span, columns].astype(np.float32) for span in rows.values()]
    # Whatever the depth, and wherever the counts sit in it, clipping shows as a crowd at the top.
    top = np.nanmax(picture)
    crowd = float(np.mean(bands[0] == top))
    runner_up = np.mean(bands[0] == np.nanmax(picture[picture < top], initial=0))
    saturated_share = crowd if crowd > max(5 * runner_up, 1e-3) else 0.0
    return FringeFrame(grey, tuple(map(_thinned, bands)), saturated_share)


def _thinned(band: Band) -> Band:
    """Every few rows, and not their mean, which would wash out tilted fringes."""
    return band[:: max(len(band) // _ROWS, 1)].copy()
