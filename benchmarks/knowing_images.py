"""The CPU time that knowing a data set's images by their content adds to a job.

Usage: python benchmarks/knowing_images.py [DATA], where DATA is mnist by default.
"""

import sys
import time
from collections.abc import Callable
from typing import TypeVar

from labctl.data.images import ImageSource
from labctl.data.seen import Seen
from labctl.data.splits import split_for_validation

T = TypeVar("T")


def timed(title: str, work: Callable[[], T]) -> T:
    """Do the work, and print what it took."""
    started_s, result = time.process_time(), work()
    print(f"{title}: {time.process_time() - started_s:.2f} s")
    return result


def main(data: str = "mnist") -> None:
    """Reading is timed too, for comparison. Every job did that anyway."""
    source = timed("Reading the files", lambda: ImageSource.read(data, range(10), 28))
    dataset = source.dataset()

    def for_training() -> Seen:
        validation, training = split_for_validation(dataset.apart().training, 0)
        return Seen().adding(training.hashes, validation.hashes)

    seen = timed("Added to a training", for_training)
    timed("Added to a test", lambda: source.dataset_for(seen))
    print(f"Added to a model's file: {seen.used.nbytes / 1e6:.2f} MB")
    print(f"Test images that repeat a training image: {dataset.apart().test.left_out}")


if __name__ == "__main__":
    main(*sys.argv[1:])
