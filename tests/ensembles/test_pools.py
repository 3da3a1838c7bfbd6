import dataclasses
import pickle
import shutil
import threading
from unittest import mock

import numpy as np
import psutil
import pytest
import torch

from labctl import ensembles
from labctl.attacks import Attack, attack
from labctl.attacks.methods import attack_names
from labctl.core.errors import Cancelled
from labctl.data.images import ImageSource
from labctl.ensembles import Ensemble, Pool, PoolContext, PoolTraining, Schedule, Splits, train_pool
from labctl.ensembles.evaluation import EnsembleEvaluation, evaluate_ensemble
from labctl.ensembles.folder import PoolFolder
from labctl.ensembles.pool_training import MemberTrained
from labctl.ensembles.tuning import EnsembleStep
from labctl.models.shot_noise import counted, shaken
from labctl.runs import RunContext
from tests.ensembles.tiny import BENCH, write_pool
from tests.support import small_bench


@pytest.fixture(scope="module")
def splits(digits):
    return Splits.of(digits)


@pytest.fixture(scope="module")
def serial(splits, tmp_path_factory):
    folder = tmp_path_factory.mktemp("serial")
    job = PoolTraining(PoolContext(Pool.load(write_pool(folder)), splits), folder, workers=1)
    train_pool(None, job, RunContext())
    return job


@pytest.fixture(scope="module")
def pruned(serial):
    settings = ensembles.PruningSettings(max_size=2)
    return ensembles.prune_pool(None, ensembles.PoolPruning(serial.folder, settings), RunContext())


@pytest.fixture(scope="module")
def on_slms(splits, small_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    (folder / "pool.toml").write_text(BENCH)
    context = PoolContext(Pool.load(folder / "pool.toml"), splits, small_model.calibration)
    train_pool(None, PoolTraining(context, folder), RunContext())
    ensembles.prune_pool(None, ensembles.PoolPruning(folder), RunContext()).save(folder / "e")
    return Ensemble.load(folder / "e")


def scores_in(folder):
    return PoolFolder(folder).scores(PoolFolder(folder).finished()).test_scores


def cancelling_at(condition):
    cancel = threading.Event()
    return RunContext([lambda event: condition(event) and cancel.set()], cancel)


def test_a_stopped_pool_resumes_and_grows_to_the_same_members(serial, splits, tmp_path, run):
    job = PoolTraining(PoolContext(Pool.load(write_pool(tmp_path, 3)), splits), tmp_path, workers=2)
    with pytest.raises(Cancelled):
        train_pool(None, job, cancelling_at(lambda event: isinstance(event, MemberTrained)))
    (first,) = (tmp_path / "members").iterdir()
    content = first.read_bytes()
    found = train_pool(None, dataclasses.replace(job, context=serial.context), run)
    assert first.read_bytes() == content and len(found) == 4
    assert scores_in(tmp_path) == pytest.approx(scores_in(serial.folder), abs=0.02)


@pytest.mark.parametrize("change", ["training", "seed", "members", "images"])
def test_a_changed_pool_starts_afresh_and_keeps_the_earlier_one(serial, splits, change, tmp_path):
    pool, said = serial.context.pool, []
    folder = PoolFolder(shutil.copytree(serial.folder, tmp_path / "pool"))
    if change == "images":
        splits = dataclasses.replace(splits, test=splits.test[1:])
    else:
        other = {"training": Schedule(), "seed": 1, "members": Pool.load("desktop").members}
        pool = pool.replace(**{change: other[change]})
    folder.begin(context := PoolContext(pool, splits), said.append)
    (earlier,) = (folder.path / "earlier").iterdir()
    assert f"a change to the {change}" in said[0] and str(earlier) in said[1]
    assert np.array_equal(scores_in(earlier), scores_in(serial.folder))
    assert folder.stale(context) == {} and (change == "members" or not folder.finished())


def test_a_member_that_the_pool_file_no_longer_lists_leaves_the_pool(serial, splits, tmp_path, run):
    folder = shutil.copytree(serial.folder, tmp_path / "pool")
    fewer = PoolContext(Pool.load(write_pool(tmp_path, 3)), splits)
    found = train_pool(None, PoolTraining(fewer, folder, workers=1), run)
    assert [member.name for member in found] == list(fewer.pool.designs())
    assert np.array_equal(scores_in(folder), scores_in(serial.folder)[:3])


def test_other_images_are_split_as_if_the_folder_were_empty(serial, splits, tmp_path):
    pixels, classes = splits.training.pixels, np.array(splits.labels)[splits.training.classes]
    arrays = {"x_train": pixels[30:], "y_train": classes[30:]}
    np.savez(tmp_path / "other.npz", **arrays, x_test=pixels[:30], y_test=classes[:30])
    source = ImageSource.read(tmp_path / "other.npz", splits.labels, 28)
    used, empty = (PoolFolder(one).splits_of(source) for one in (serial.folder, tmp_path))
    assert used.identity == empty.identity and len(used.test) == 30


def test_a_dask_cluster_that_loses_a_worker_gives_the_serial_result(serial, tmp_path):
    from distributed import LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with LocalCluster(dashboard_address="127.0.0.1:0", **options) as cluster:
        killed = []

        def kill_a_busy_worker(event):
            busy = [w for w in list(cluster.scheduler.workers.values()) if w.processing]
            if isinstance(event, MemberTrained) and not killed and busy:
                killed.append(busy[0].pid)
                psutil.Process(busy[0].pid).kill()

        job = PoolTraining(serial.context, tmp_path, scheduler=cluster.scheduler_address)
        train_pool(None, job, RunContext([kill_a_busy_worker]))
    assert killed
    assert scores_in(tmp_path) == pytest.approx(scores_in(serial.folder), abs=0.02)


def test_a_stored_ensemble_gives_its_accuracy_by_propagation(pruned, splits, tmp_path, run):
    pruned.save(tmp_path / "e")
    found = evaluate_ensemble(
        None, EnsembleEvaluation(Ensemble.load(tmp_path / "e"), splits.test), run
    )
    assert found.together.accuracy == pruned.history["stages"][0]["test_accuracy"] > 0.85


def training_loss(ensemble, splits):
    found = evaluate_ensemble(None, EnsembleEvaluation(ensemble, splits.training), RunContext())
    scores = found.together.powers
    true = scores[np.arange(len(scores)), splits.training.classes]
    return np.mean(np.log(np.exp(scores).sum(1)) - true)


def test_going_past_the_paper_lowers_the_loss(pruned, splits, run):
    schedule = Schedule(steps=60, batch=256, components=24, mirror=False, learning_rate=0.2)
    found = ensembles.tune_together(None, ensembles.EnsembleTuning(pruned, splits, schedule), run)
    assert len(found.members) == len(pruned.members)
    assert training_loss(found, splits) < 0.8 * training_loss(pruned, splits)
    assert found.history["stages"][0] == pruned.history["stages"][0] != found.history["stages"][1]


@pytest.mark.parametrize("kind", ["pruned", "on_slms"])
def test_tuning_resumes_as_if_it_had_never_stopped(request, kind, splits, tmp_path, run):
    schedule = Schedule(steps=4, components=8, shift_px=1, photons=1e6, whitening=0.5)
    job = ensembles.EnsembleTuning(request.getfixturevalue(kind), splits, schedule)
    whole = ensembles.tune_together(None, job, run)
    job = dataclasses.replace(job, checkpoint=tmp_path / "state")
    stop = cancelling_at(lambda event: isinstance(event, EnsembleStep) and event.step == 3)
    with pytest.raises(Cancelled):
        ensembles.tune_together(None, job, stop)
    resumed = ensembles.tune_together(None, job, run)
    assert np.allclose(resumed.members[0].test_scores, whole.members[0].test_scores, atol=1e-3)


def test_members_for_the_bench_go_past_the_paper_too(on_slms, splits, run):
    schedule = Schedule(steps=18, components=16, learning_rate=0.4, whitening=0.7)
    found = ensembles.tune_together(None, ensembles.EnsembleTuning(on_slms, splits, schedule), run)
    assert found.is_for_the_bench and len(found.members) == len(on_slms.members)
    assert training_loss(found, splits) < 0.9 * training_loss(on_slms, splits)


def test_shot_noise_costs_accuracy_only_when_photons_are_few(pruned, splits, run):
    few, many = (
        evaluate_ensemble(None, EnsembleEvaluation(pruned, splits.test, photons=photons), run)
        for photons in (30, 1e12)
    )
    assert few.together.accuracy < few.without_noise.accuracy - 0.1
    assert many.together.accuracy == many.without_noise.accuracy == few.without_noise.accuracy


@pytest.mark.parametrize("noisy", [counted, shaken])
def test_shot_noise_has_the_variance_of_a_count(noisy):
    counts = 1e6 * noisy(torch.full((20_000,), 4e-4), 1e6, np.random.default_rng(0))
    assert (counts.mean().item(), counts.var().item()) == pytest.approx((400, 400), rel=0.03)


def test_training_with_few_photons_brings_more_light_to_the_detectors(serial, splits):
    pool, light = serial.context.pool, []
    for photons in (None, 300):
        schedule = pool.training.replace(steps=30, photons=photons)
        context = PoolContext(pool.replace(training=schedule), splits)
        light.append(context.train(pool.designs()["00-0000"]).efficiency)
    assert light[1] > 1.3 * light[0]


def test_on_the_bench_the_camera_gives_the_scores_that_the_model_does(on_slms, splits, run):
    job = EnsembleEvaluation(on_slms, splits.test[:6])
    with small_bench() as bench:
        measured, predicted = (evaluate_ensemble(place, job, run) for place in (bench, None))
    assert len(on_slms.members) == 2
    for ours, theirs, member in zip(measured.alone, predicted.alone, on_slms.members, strict=True):
        assert theirs.powers == pytest.approx(member.test_scores[:6], abs=1e-3)
        assert np.corrcoef(ours.powers.ravel(), theirs.powers.ravel())[0, 1] > 0.95
    assert np.array_equal(measured.together.answers, predicted.together.answers)


@pytest.mark.parametrize(
    "method", [name for name in attack_names("binary") if "literal" not in name]
)
def test_the_attacks_work_on_an_ensemble(on_slms, splits, run, method):
    choices = {"training": splits.training, "frames": 30}
    found = attack(
        None, Attack(on_slms.for_the_bench(), splits.test[:12], method, 150, **choices), run
    )
    assert found.attacked.accuracy <= 0.5 and found.random_control.accuracy > 0.7


def test_dask_workers_are_sent_no_path(splits, small_model, tmp_path, monkeypatch):
    """A worker may run on another system, which cannot unpickle this one's paths."""
    import distributed

    small_model.calibration.save(tmp_path / "calibration.h5")
    (tmp_path / "pool.toml").write_text(BENCH)
    calibration = type(small_model.calibration).load(tmp_path / "calibration.h5")
    context = PoolContext(Pool.load(tmp_path / "pool.toml"), splits, calibration)
    client = mock.MagicMock()
    client.submit.return_value = "a future"
    client.__exit__.return_value = False
    monkeypatch.setattr(distributed, "Client", lambda *_, **__: client)
    monkeypatch.setattr(distributed, "wait", mock.Mock(side_effect=Cancelled))
    with pytest.raises(Cancelled):
        train_pool(None, PoolTraining(context, tmp_path / "pool", scheduler="mock"), RunContext())
    sent = [pickle.dumps(call.args) for call in client.submit.call_args_list]
    assert b"pathlib" in pickle.dumps(context)
    assert len(sent) == 3 and not any(b"pathlib" in task for task in sent)
