import numpy as np
import pytest

from labctl.data import load_dataset
from labctl.data.sampling import fair_choice
from labctl.data.splits import Splits, split_for_validation, splits_as_stored


def dataset(folder, classes):
    """Each image's first two pixels hold its place in the file."""
    pixels = np.zeros((len(classes), 4, 4), np.uint8)
    pixels[:, 0, 0], pixels[:, 0, 1] = divmod(np.arange(len(classes)), 256)
    np.savez(folder / "d.npz", x_train=pixels, y_train=classes, x_test=~pixels, y_test=classes)
    return load_dataset(folder / "d.npz", np.unique(classes).tolist())


def places(images):
    return (images.pixels[:, 0, :2].astype(int) @ [256, 1]).tolist()


@pytest.mark.parametrize("runs", [1, 2])
@pytest.mark.parametrize("sizes", [(300, 60, 40), (100, 100, 90), (200, 3, 2), (4, 4, 4)])
def test_sorted_data_give_validation_every_class_in_its_share(tmp_path, sizes, runs):
    classes = np.tile(np.repeat(range(3), sizes), runs)
    splits = Splits.of(dataset(tmp_path, classes))
    found = np.bincount(splits.validation.classes, minlength=3)
    assert found.min() > 0 and len(set(splits.training.classes)) == 3
    assert np.abs(found - np.bincount(classes) / 10).max() <= 1
    assert sorted(places(splits.training) + places(splits.validation)) == list(range(len(classes)))


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_data_keep_their_last_tenth_for_validation(tmp_path, seed):
    splits = Splits.of(dataset(tmp_path, np.random.default_rng(seed).integers(10, size=2000)))
    assert places(splits.validation) == list(range(1800, 2000))
    assert places(splits.training) == list(range(1800))


def test_an_ensemble_that_was_stored_with_an_unfair_last_tenth_gets_it_back(tmp_path):
    data = dataset(tmp_path, np.repeat(range(2), (80, 20)))
    unfair = Splits(data.training[:90], data.training[90:], data.test).identity
    fair = Splits.of(data).identity
    assert fair != unfair
    assert [splits_as_stored(data, one).identity for one in (fair, unfair)] == [fair, unfair]


def test_training_validates_on_a_rare_class_too_but_keeps_a_single_image(tmp_path):
    images = dataset(tmp_path, np.repeat(range(3), (60, 2, 1))).training
    for seed in range(10):
        validation, training = split_for_validation(images, seed)
        assert set(validation.classes) == {0, 1} and set(training.classes) == {0, 1, 2}


def test_a_few_images_are_chosen_from_every_class():
    classes = np.repeat(range(3), (8, 4, 4))
    assert classes[fair_choice(classes, 4)].tolist() == [0, 0, 1, 2]
    assert fair_choice(classes, 99).all()
