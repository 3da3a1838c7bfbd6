"""All the figures that a record holds."""

from collections.abc import Callable, Iterator

from labctl.reports import (
    attack_figures,
    calibration_figures,
    certificate_figures,
    ensemble_figures,
    experiment_figures,
    health_figures,
    input_figures,
    readout_figures,
    study_figures,
    twin_figures,
)
from labctl.reports.canvas import CaptionedFigure, styled
from labctl.runs import Record

# Each draws what it finds in a record, which is often nothing.
_DRAWINGS: tuple[Callable[[Record], Iterator[CaptionedFigure]], ...] = (
    health_figures.health,
    input_figures.first_inputs,
    calibration_figures.fringes,
    calibration_figures.curves,
    calibration_figures.angles,
    calibration_figures.input_phase,
    calibration_figures.alignment,
    calibration_figures.fit,
    twin_figures.passes,
    twin_figures.maps,
    experiment_figures.fine_tuning,
    experiment_figures.training,
    attack_figures.defence,
    attack_figures.accuracy_curve,
    certificate_figures.certified_flips,
    attack_figures.flips,
    study_figures.label_distributions,
    study_figures.transfer,
    study_figures.examples,
    ensemble_figures.pool,
    ensemble_figures.pruning,
    ensemble_figures.pool_sizes,
    ensemble_figures.descent,
    ensemble_figures.filters,
    ensemble_figures.members,
    readout_figures.readout,
    experiment_figures.confusions,
    experiment_figures.patterns,
    experiment_figures.raw_frames,
)


def figures_of(record: Record) -> list[CaptionedFigure]:
    with styled():
        return [plate for draw in _DRAWINGS for plate in draw(record)]
