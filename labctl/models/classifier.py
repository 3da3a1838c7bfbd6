"""Whatever classifies images on the bench: a model, or an ensemble."""

from typing import TypeAlias

from labctl.models.bench_ensemble import BenchEnsemble
from labctl.models.model import Model

# Each has all that `ClassifierBase` describes, and the `members` that an image is shown to.
Classifier: TypeAlias = Model | BenchEnsemble
