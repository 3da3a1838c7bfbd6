from .attacking import (
    attack_model as attack_model,
    certify as certify,
    defend as defend,
    measure_robustness as measure_robustness,
    replay_attack as replay_attack,
)
from .calibrating import calibrate as calibrate, check_drift as check_drift
from .classifying import deploy as deploy, evaluate as evaluate
from .comparing import compare as compare
from .demo import run_demo as run_demo
from .ensembles import (
    evaluate_ensemble as evaluate_ensemble,
    prune_ensemble as prune_ensemble,
    train_pool as train_pool,
    tune_ensemble as tune_ensemble,
    write_pool_file as write_pool_file,
)
from .exporting import export_model as export_model, export_record as export_record
from .fringe_fitting import fit_fringes as fit_fringes
from .importing import import_curves as import_curves, import_masks as import_masks
from .inputs import show_inputs as show_inputs
from .lab import Lab as Lab
from .preparing.job import prepare as prepare
from .running import resume as resume, run as run, spec_of as spec_of
from .series.job_queue import JobQueue as JobQueue, QueuedJob as QueuedJob
from .series.queueing import run_queue as run_queue
from .series.sweeping import run_sweep as run_sweep
from .setting_up import (
    list_devices as list_devices,
    run_doctor as run_doctor,
    set_up_bench as set_up_bench,
)
from .specs.attacks import (
    AttackModel as AttackModel,
    Certify as Certify,
    Defend as Defend,
    MeasureRobustness as MeasureRobustness,
    ReplayAttack as ReplayAttack,
)
from .specs.base import Spec as Spec
from .specs.benches import (
    Calibrate as Calibrate,
    CheckDrift as CheckDrift,
    FitFringes as FitFringes,
    ImportCurves as ImportCurves,
    ListDevices as ListDevices,
    RunDoctor as RunDoctor,
    SetUpBench as SetUpBench,
)
from .specs.ensembles import (
    EvaluateEnsemble as EvaluateEnsemble,
    PruneEnsemble as PruneEnsemble,
    TrainPool as TrainPool,
    TuneEnsemble as TuneEnsemble,
    WritePoolFile as WritePoolFile,
)
from .specs.models import (
    Deploy as Deploy,
    Evaluate as Evaluate,
    ExportModel as ExportModel,
    ImportMasks as ImportMasks,
    Prepare as Prepare,
    ShowInputs as ShowInputs,
    Train as Train,
)
from .specs.reports import (
    Compare as Compare,
    ExportRecord as ExportRecord,
    RunDemo as RunDemo,
    RunStudy as RunStudy,
)
from .specs.series import RunQueue as RunQueue, RunSweep as RunSweep
from .study import run_study as run_study
from .training import train as train
