"""Opening a classifier's file, whichever kind it is."""

from pathlib import Path

from labctl.core import stamped
from labctl.models.classifier import Classifier
from labctl.models.model import Model


def load_classifier(path: Path | str) -> Classifier:
    """Read a model, or an ensemble that was made for the bench.

    Raises InputError for any other file, and for an ensemble of passive networks.
    """
    if stamped.kind_of(Path(path)) != "ensemble":
        return Model.load(path)
    # Imported here, so that a plain model does not wait for the ensembles' optics.
    from labctl.models.ensembles.ensemble import Ensemble

    return Ensemble.load(path).for_the_bench()
