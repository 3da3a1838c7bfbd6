"""Users' files: image data sets and tables of curves."""

from labctl.data.images import Dataset, LabelledImages, load_dataset

__all__ = ["Dataset", "LabelledImages", "load_dataset"]
