"""Images that cannot work as inputs, found before any work is done with them."""

from collections.abc import Mapping, Sequence

import numpy as np

from labctl.core.errors import InputError
from labctl.data.images import LabelledImages

# Of a set, so many are looked at, spread over all of it.
_SAMPLE = 400
# A grey input whose brightnesses all lie within this of black, or of white, shows nothing.
_FLAT = 8
# A few photographs of night or snow do no harm. More than this share of a label's images do.
_BLANK_SHARE = 0.15
# The range of the training images, which leaves out this per cent at each end.
_OUTLIERS = 1.0
# How far beyond that range the middle image of another set may lie, where white is 1.
_MARGINS = {"mean": 0.03, "rim": 0.15}

# For each of _MARGINS, the lowest and the highest usual value.
Looks = Mapping[str, Sequence[float]]


def blank_warnings(images: LabelledImages, size_px: int, binary: bool) -> list[str]:
    """Raise InputError if all come out dark, or all lit. Warn if many do."""
    some, name = _sample(images), _name(images)
    shown = some.binary(size_px) * np.uint8(255) if binary else some.grey(size_px)
    dark, lit = shown.max((1, 2)) < _FLAT, shown.min((1, 2)) > 255 - _FLAT
    least, most = int(some.pixels.min()), int(some.pixels.max())
    if dark.all() or lit.all():
        rule = ", and a binary input is lit above 127" if binary else ""
        instead = ", or train with --input-mode grey" if binary and most - least > 2 * _FLAT else ""
        raise InputError(
            f"{name} all come out {'dark' if dark.all() else 'lit'} on the SLM: their brightness "
            f"runs from {least} to {most} of 255{rule}. Stretch their contrast in the files"
            f"{instead}. `labctl inputs` shows them."
        )
    warnings = []
    for word, blank in (("dark", dark), ("lit", lit)):
        shares = {images.labels[c]: blank[some.classes == c].mean() for c in set(some.classes)}
        if many := [f"{s:.0%} of '{label}'" for label, s in shares.items() if s > _BLANK_SHARE]:
            warnings.append(f"{name} include many that come out all {word}: {', '.join(many)}.")
    return warnings


def looks_of(images: LabelledImages) -> dict[str, list[float]]:
    """What a model keeps of its training images, to notice others that are unlike them."""
    return {
        key: np.percentile(values, [_OUTLIERS, 100 - _OUTLIERS]).round(3).tolist()
        for key, values in _measures(images).items()
    }


def unlike_warnings(images: LabelledImages, trained_on: Looks) -> list[str]:
    middles = {key: float(np.median(values)) for key, values in _measures(images).items()}

    def strays(key: str, value: float) -> bool:
        return not trained_on[key][0] - _MARGINS[key] <= value <= trained_on[key][1] + _MARGINS[key]

    if not (odd := [key for key, value in middles.items() if strays(key, value)]):
        return []
    what = {"mean": "mean brightness", "rim": "brightness at the edge"}[odd[0]]
    low, high = trained_on[odd[0]]
    inverted = not any(strays(key, 1 - value) for key, value in middles.items())
    cause = "They look inverted. " if inverted else ""
    return [
        f"{_name(images)} are unlike those that the model is trained on: their {what} is "
        f"{middles[odd[0]]:.0%} of white, against {low:.0%} to {high:.0%}. {cause}"
        "The accuracy will say little. Prepare them as the training images were, or train on "
        "images like them."
    ]


def _measures(images: LabelledImages) -> dict[str, np.ndarray]:
    pixels = _sample(images).pixels
    edges = (pixels[:, 0], pixels[:, -1], pixels[:, :, 0], pixels[:, :, -1])
    return {"mean": pixels.mean((1, 2)) / 255, "rim": np.concatenate(edges, 1).mean(1) / 255}


def _sample(images: LabelledImages) -> LabelledImages:
    # At random, since every so-manyth of images that were dealt out in turn has one label.
    return images[np.sort(np.random.default_rng(0).permutation(len(images))[:_SAMPLE])]


def _name(images: LabelledImages) -> str:
    return " ".join(f"The {images.split} images of {images.source or 'the MNIST sample'}".split())
