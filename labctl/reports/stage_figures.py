"""The stage as a figure, laid out like the bench paper's Fig. 3c–f, and as an animation."""

import io
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from labctl.attacks.scene import Case, Light, Scene
from labctl.core import files
from labctl.core.errors import InputError
from labctl.models.classifier import Classifier
from labctl.models.input_modes import brightness
from labctl.reports.charts import BLUE, ORANGE, Drawing, Panels, Picture
from labctl.reports.experiment_figures import label_shares, with_flips

# A detector's caption, and its top, left, height and width.
NamedBox = tuple[str, tuple[int, int, int, int]]
_FRAME_DPI, _FRAME_MS, _LAST_FRAME_MS = 90, 200, 2500
# So little that the grey of a moved pixel still shows.
_TINT = 0.35


def detector_boxes(model: Classifier) -> list[NamedBox]:
    """Where the detectors lie in a pattern."""
    view = model.view
    # A read-out's many detectors belong to no label, and captions would hide the light.
    names = [""] * len(model.detectors) if model.has_readout else model.detector_names
    return [
        (name, (one.top - view.top, one.left - view.left, one.height, one.width))
        for name, one in zip(names, model.detectors, strict=True)
    ]


def close_up(model: Classifier, light: Light) -> tuple[NDArray[np.float64], list[NamedBox]]:
    """The square round the detectors, as shares of its peak, and their boxes in it."""
    names, boxes = zip(*detector_boxes(model), strict=True)
    corners, sizes = np.hsplit(np.array(boxes), 2)
    first, last = corners.min(0), (corners + sizes).max(0)
    half = (last - first).max() // 2 + sizes.max()
    top, left = np.maximum((first + last) // 2 - half, 0).tolist()
    bottom, right = (first + last) // 2 + half
    part = np.maximum(light.pattern[top:bottom, left:right], 0).astype(float)
    moved = [(y - top, x - left, height, width) for y, x, height, width in boxes]
    return part / max(part.max(), 1e-30), list(zip(names, moved, strict=True))


def input_colours(scene: Scene, case: Case) -> NDArray[np.uint8]:
    """An input of that scene. Its flipped pixels are orange, and its moved ones are tinted."""
    levels = brightness(case.image)
    marked = with_flips(levels, brightness(scene.clean.image))
    if scene.model.input_mode == "binary":
        return marked
    return np.rint(_TINT * marked + (1 - _TINT) * levels[..., None]).astype(np.uint8)


def input_titles(scene: Scene) -> tuple[str, str]:
    """Those of the clean and the attacked input."""
    label = scene.model.labels[scene.true_class]
    clean = f"Drawing, read as “{label}”" if scene.is_drawing else f"Clean “{label}”"
    return clean, f"{'Painted' if scene.is_painted else 'Attacked'}, {scene.flips} px"


def stage_figure(scene: Scene) -> Panels:
    """A row for each input: the image, the predicted light and its shares, then the measured."""
    model, cases = scene.model, (scene.clean, scene.attacked)
    is_measured = all(case.measured for case in cases)

    def panels(place: str, light: Light, colour: int) -> list[Drawing]:
        pattern, named = close_up(model, light)
        names, boxes = zip(*named, strict=True)
        shares = label_shares(model.labels, {"": light.powers})
        return [
            Picture(place, pattern, limits=(0, 1), boxes=boxes, box_names=names),
            replace(shares, title=f"Answer: {model.labels[light.answer]}", first_colour=colour),
        ]

    grid = []
    for letter, title, case in zip("ab", input_titles(scene), cases, strict=True):
        line: list[Drawing] = [Picture(f"({letter}) {title}", input_colours(scene, case))]
        line += panels("Model", case.predicted, BLUE)
        if is_measured and case.measured:
            line += panels(scene.bench.capitalize(), case.measured, ORANGE)
        grid.append(line)
    return Panels("Attack on one input", grid, 1.9, caption=_caption(scene, is_measured))


def save_animation(scenes: Iterable[Scene], path: Path) -> Path:
    """Write a GIF with each scene's figure in turn, and return where it is."""
    if path.suffix.lower() != ".gif":
        raise InputError(f"An animation's name must end in .gif, unlike {path.name}.")
    pngs = (stage_figure(scene).png(_FRAME_DPI) for scene in scenes)
    frames = [Image.open(io.BytesIO(png)).convert("RGB") for png in pngs]
    first, *rest = (frame.resize(frames[-1].size) for frame in frames)
    content, times_ms = io.BytesIO(), [*[_FRAME_MS] * len(rest), _LAST_FRAME_MS]
    first.save(content, "GIF", save_all=True, append_images=rest, duration=times_ms, loop=0)
    return files.write_export(path, content.getvalue())


def _caption(scene: Scene, is_measured: bool) -> str:
    label = scene.model.labels[scene.true_class]
    subject = "A drawing that the model reads as" if scene.is_drawing else "A test image of"
    how = "painted by hand" if scene.is_painted else f"chosen by the {scene.job.method} attack"
    measured = f", and then the same as measured on the {scene.bench}" if is_measured else ""
    return (
        f"{subject} “{label}”, (a) clean and (b) with {scene.change}, {how} and marked in orange. "
        "Beside each are the intensity that the model predicts on the camera and each label's "
        f"share{measured}. Each pattern is the part round the detectors, which are the boxes, "
        "and is scaled to its own peak."
    )
