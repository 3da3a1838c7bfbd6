from .bench import (
    Bench as Bench,
    BenchConfig as BenchConfig,
    build_bench as build_bench,
    load_bench_config as load_bench_config,
    open_bench as open_bench,
    simulated_config as simulated_config,
)
from .core.errors import (
    Cancelled as Cancelled,
    InputError as InputError,
    LabctlError as LabctlError,
    MeasurementError as MeasurementError,
)
from .core.geometry import Geometry as Geometry
from .core.planes import PlaneOptions as PlaneOptions
from .core.settings import Settings as Settings
from .data import Dataset as Dataset, LabelledImages as LabelledImages, load_dataset as load_dataset
from .measurement.classification import Evaluation as Evaluation, evaluate as evaluate
from .measurement.snapshot import grab_frame as grab_frame
from .models.calibration import Calibration as Calibration
from .models.loading import load_classifier as load_classifier
from .models.model import Model as Model
from .models.prediction import Predictor as Predictor
from .models.scores import Comparison as Comparison, Scores as Scores
from .optics.alignment import Region as Region
from .optics.response import Response as Response
from .runs import (
    Event as Event,
    Record as Record,
    RunContext as RunContext,
    Runner as Runner,
    emits as emits,
)
from .runs.events import Image as Image, Vector as Vector
from .training import Training as Training, TrainingSettings as TrainingSettings, train as train
from .training.network import OpticalNetwork as OpticalNetwork
from .workflows.records.report import write_report as write_report

__version__: str
