"""Control, training and experiments for a diffractive optical neural network bench.

The names here are public. Each loads when it is first used, so that importing this is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from labctl.version import __version__ as __version__

_HOMES = {
    "bench": "Bench BenchConfig build_bench load_bench_config open_bench simulated_config",
    "calibrations": "Calibration",
    "data": "Dataset LabelledImages load_dataset",
    "errors": "Cancelled InputError LabctlError MeasurementError",
    "experiments.classification": "Evaluation evaluate",
    "experiments.export": "export_model",
    "experiments.scores": "Comparison Scores",
    "geometry": "Geometry",
    "model": "Model",
    "prediction": "Predictor",
    "reports": "write_report",
    "runs": "Event Record RunContext Runner emits",
    "runs.events": "Image Vector",
    "settings": "Settings",
    "training": "Training TrainingSettings train",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
__all__ = [
    "Bench",
    "BenchConfig",
    "Calibration",
    "Cancelled",
    "Comparison",
    "Dataset",
    "Evaluation",
    "Event",
    "Geometry",
    "Image",
    "InputError",
    "LabctlError",
    "LabelledImages",
    "MeasurementError",
    "Model",
    "Predictor",
    "Record",
    "RunContext",
    "Runner",
    "Scores",
    "Settings",
    "Training",
    "TrainingSettings",
    "Vector",
    "build_bench",
    "emits",
    "evaluate",
    "export_model",
    "load_bench_config",
    "load_dataset",
    "open_bench",
    "simulated_config",
    "train",
    "write_report",
]

if TYPE_CHECKING:
    from labctl.bench import (
        Bench,
        BenchConfig,
        build_bench,
        load_bench_config,
        open_bench,
        simulated_config,
    )
    from labctl.calibrations import Calibration
    from labctl.data import Dataset, LabelledImages, load_dataset
    from labctl.errors import Cancelled, InputError, LabctlError, MeasurementError
    from labctl.experiments.classification import Evaluation, evaluate
    from labctl.experiments.export import export_model
    from labctl.experiments.scores import Comparison, Scores
    from labctl.geometry import Geometry
    from labctl.model import Model
    from labctl.prediction import Predictor
    from labctl.reports import write_report
    from labctl.runs import Event, Record, RunContext, Runner, emits
    from labctl.runs.events import Image, Vector
    from labctl.settings import Settings
    from labctl.training import Training, TrainingSettings, train
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOME_OF:
            raise AttributeError(f"module 'labctl' has no attribute '{name}'")
        return getattr(import_module(f"labctl.{_HOME_OF[name]}"), name)
