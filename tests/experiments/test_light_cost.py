"""Shot noise in `evaluate`, and what a model's answers cost in light and in time."""

import dataclasses
import math
from pathlib import Path

import numpy as np
import pytest

import labctl
from labctl import workflows as w
from labctl.measurement.deployment import Deployment
from labctl.models.bench_ensemble import BenchEnsemble
from labctl.models.light_cost import LightCost, light_cost
from labctl.models.linear_readout import LinearReadout
from tests.support import random_model, small_bench

# A hundred spoilt answers stand behind the figure, and the numbers tried are 12 % apart.
SCATTER = 0.25


def images_like(powers, count=100):
    return np.tile(powers, (count, 1))


@pytest.fixture
def saved(small_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_model.save("model")


def test_with_one_lit_detector_an_image_needs_only_not_to_stay_dark():
    plain = random_model()
    readout = dataclasses.replace(plain, readout=LinearReadout(np.eye(3, dtype=np.float32)))
    pairs = dataclasses.replace(plain, detectors=plain.detectors * 2)
    for model in (plain, readout, pairs):
        cost = light_cost(model, images_like(1e-3 * np.eye(1, len(model.detectors))))
        assert cost.share_on_detectors == pytest.approx(1e-3)
        # No photon arrives with a chance of exp(-photons × share).
        assert cost.photons_per_image == pytest.approx(math.log(100) / 1e-3, rel=SCATTER)
        photon_j = 1.98645e-25 / model.geometry.wavelength_m
        assert cost.energy_per_image_j / cost.photons_per_image / photon_j == pytest.approx(1, 1e-5)


def test_two_close_detectors_must_differ_by_more_than_their_noise():
    cost = light_cost(random_model(), images_like([0.010, 0.011, 0.0]))
    # A normal variable exceeds 2.326 standard deviations once in a hundred times.
    assert cost.photons_per_image == pytest.approx(2.326**2 * 0.021 / 0.001**2, rel=SCATTER)


def test_an_ensemble_pays_for_each_member():
    ensemble = BenchEnsemble(random_model().members * 2, np.ones((2, 3), np.float32), {})
    cost = light_cost(ensemble, images_like([1e-3, 0, 0, 0, 0, 0]))
    assert cost.share_on_detectors == pytest.approx(5e-4)
    assert cost.photons_per_image == pytest.approx(2 * math.log(100) / 1e-3, rel=SCATTER)


def test_no_photons_are_given_for_ties_or_for_few_images():
    assert light_cost(random_model(), images_like([0.25, 0.25, 0.0])) == LightCost(0.5)
    assert light_cost(random_model(), images_like([0.5, 0.0, 0.0], 99)) == LightCost(0.5)


def test_a_sweep_gives_accuracy_against_photons(saved, small_model, digits):
    plain = w.run(w.Evaluate(model="model"))
    assert not {"photons", "noiseless_accuracy", "images_per_s"} & set(plain)
    powers = labctl.Predictor(small_model).detector_powers(small_model.inputs(digits.test))
    assert plain["share_on_detectors"] == pytest.approx(powers.sum() / len(powers))
    vary = [f"photons=1,{plain['photons_per_image']},1e15"]
    sweep = w.RunSweep(base={"job": "evaluate", "model": "model"}, vary=vary, out="sweep")
    dark, enough, bright = w.run(sweep)["rows"]
    assert dark["accuracy"] < 0.5 and dark["noiseless_accuracy"] == plain["accuracy"]
    assert enough["accuracy"] == pytest.approx(plain["accuracy"], abs=0.035)
    assert bright["accuracy"] == plain["accuracy"]


def test_the_noise_follows_its_seed_and_is_in_the_record_and_the_report(saved):
    spec = w.Evaluate(model="model", photons=1e3)
    found = [w.run(one) for one in (spec.replace(report="r.html"), spec, spec.replace(seed=1))]
    first, again, other = (labctl.Record(one["record"]).rows("Predicted")[0] for one in found)
    assert np.array_equal(first["powers"], again["powers"])
    assert not np.array_equal(first["powers"], other["powers"])
    assert np.mean(first["powers"].argmax(1) == first["classes"]) == found[0]["accuracy"]
    page = Path("r.html").read_text("utf-8")
    assert "shot noise of 1e+03 photons" in page and "Images per second" not in page
    assert f"{found[0]['energy_per_image_j']:.2g} J" in page


def test_a_bench_is_timed_by_its_own_clock_and_takes_no_added_noise(saved, monkeypatch):
    read = Deployment.read

    def slowly(deployment, *arguments):
        bench.camera.clock.sleep(began_s + 10 * next(turns) - bench.camera.clock.now_s())
        return read(deployment, *arguments)

    monkeypatch.setattr(Deployment, "read", slowly)
    with small_bench() as bench:
        began_s, turns = bench.camera.clock.now_s() + 100, iter(range(99))
        spec, lab = w.Evaluate(model="model", bench=bench.config, limit=3), w.Lab(bench=bench)
        with pytest.raises(labctl.InputError, match="A bench has its own noise"):
            w.run(spec.replace(photons=1e6), lab)
        assert not lab.runner.written
        assert w.run(spec, lab)["images_per_s"] == pytest.approx(0.1, rel=0.05)
        assert "images_per_s" not in w.run(spec.replace(limit=1), lab)
