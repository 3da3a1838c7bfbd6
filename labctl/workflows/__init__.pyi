from .job import Job as Job
from .jobs.attack import AttackModel as AttackModel
from .jobs.calibrate import Calibrate as Calibrate
from .jobs.certify import Certify as Certify
from .jobs.check_drift import CheckDrift as CheckDrift
from .jobs.compare import Compare as Compare
from .jobs.defend import Defend as Defend
from .jobs.demo import RunDemo as RunDemo
from .jobs.deploy import Deploy as Deploy
from .jobs.doctor import RunDoctor as RunDoctor
from .jobs.evaluate import Evaluate as Evaluate
from .jobs.evaluate_ensemble import EvaluateEnsemble as EvaluateEnsemble
from .jobs.export import ExportModel as ExportModel, ExportRecord as ExportRecord
from .jobs.fit_fringes import FitFringes as FitFringes
from .jobs.import_curves import ImportCurves as ImportCurves
from .jobs.import_masks import ImportMasks as ImportMasks
from .jobs.offsets import MeasureOffsets as MeasureOffsets
from .jobs.pool import TrainPool as TrainPool, WritePoolFile as WritePoolFile
from .jobs.prepare import Prepare as Prepare
from .jobs.prune_ensemble import PruneEnsemble as PruneEnsemble
from .jobs.queue import RunQueue as RunQueue
from .jobs.replay import ReplayAttack as ReplayAttack
from .jobs.robustness import MeasureRobustness as MeasureRobustness
from .jobs.set_up import ListDevices as ListDevices, SetUpBench as SetUpBench
from .jobs.show_inputs import ShowInputs as ShowInputs
from .jobs.study import RunStudy as RunStudy
from .jobs.sweep import RunSweep as RunSweep
from .jobs.train import Train as Train
from .jobs.tune_ensemble import TuneEnsemble as TuneEnsemble
from .lab import Lab as Lab
from .result import Result as Result
from .running import resume as resume, run as run, spec_of as spec_of
from .series.job_queue import JobQueue as JobQueue
