"""All the figures that a record holds."""

from collections.abc import Callable, Iterator

from labctl.reports import (
    attack_figures,
    calibration_figures,
    ensemble_figures,
    experiment_figures,
    health_figures,
    input_figures,
    study_figures,
)
from labctl.reports.charts import Drawing
from labctl.runs import Record

# Each describes what it finds in a record, which is often nothing.
_FINDERS: tuple[Callable[[Record], Iterator[Drawing]], ...] = (
    health_figures.health,
    input_figures.first_inputs,
    calibration_figures.temper,
    calibration_figures.fringes,
    calibration_figures.curves,
    calibration_figures.angles,
    calibration_figures.input_phase,
    calibration_figures.alignment,
    calibration_figures.fit,
    calibration_figures.twin,
    experiment_figures.training,
    attack_figures.defence,
    attack_figures.accuracy_curve,
    attack_figures.certified_flips,
    attack_figures.flips,
    study_figures.study,
    ensemble_figures.pool,
    ensemble_figures.pruning,
    ensemble_figures.tuning,
    ensemble_figures.members,
    experiment_figures.readout,
    experiment_figures.confusions,
    experiment_figures.patterns,
    experiment_figures.raw_frames,
)


def figures_of(record: Record) -> list[Drawing]:
    """They are found by the names of its tables, whichever job or release wrote them."""
    return [figure for find in _FINDERS for figure in find(record)]
