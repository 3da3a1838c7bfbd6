"""One frame from a bench, for a notebook."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labctl.bench import Bench, BenchConfig, open_bench
from labctl.core.errors import InputError
from labctl.measurement.deployment import Deployment
from labctl.models.classifier import Classifier
from labctl.runs import RunContext
from labctl.runs.context import warn_aloud


def grab_frame(
    bench: Bench | BenchConfig | Path | str, model: Classifier | None = None, image: Any = None
) -> NDArray[np.uint16]:
    """The camera's counts (y, x), with the light let in for just as long as that takes.

    With a `model` and an `image`, as `Model.predict` takes it, those are shown first and the
    exposure is set to suit. Otherwise the panels and the exposure stay as they are. A bench file is
    opened and closed again. Nothing is recorded or checked, so use `evaluate` for figures.
    """
    if (model is None) != (image is None):
        raise InputError("Give both a model and an image, or neither.")
    shown = None if model is None else model.input_for(image)
    with ExitStack() as stack:
        if not isinstance(bench, Bench):
            bench = open_bench(bench)
            stack.callback(bench.close)
        if bench.shutter is not None and bench.shutter.blocking:
            stack.callback(bench.shutter.set_blocking, True)
        if model is None or shown is None:
            bench.arrange(bench.setup)
            return bench.camera.grab()
        return Deployment(bench, model, RunContext([warn_aloud])).read(shown).shot.counts
