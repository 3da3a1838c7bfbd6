"""The tensors in a file that PyTorch saved, read without running any of its code."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from labctl.core import limits
from labctl.core.errors import InputError

TORCH_SUFFIXES = (".pt", ".pth", ".ckpt")


def read_tensors(path: Path) -> Any:
    """What was saved, with an array for each tensor and without any optimiser's state."""
    import torch

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            limits.check_arrays(sum(entry.file_size for entry in archive.infolist()), path)
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        if not any(word in str(error) for word in ("GLOBAL", "TorchScript")):
            raise
        raise InputError(
            f"{path} holds Python objects, such as a whole model, and loading those would run "
            "code. In the program that made it, save only the tensors, as in "
            'torch.save(model.state_dict(), "weights.pt").'
        ) from error

    def plain(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            limits.check_arrays(value.numel() * value.element_size(), path)
            return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
        if isinstance(value, Mapping):
            # An optimiser's running averages have the shapes of the masks.
            is_optimiser = "param_groups" in value
            return None if is_optimiser else {str(key): plain(one) for key, one in value.items()}
        return list(map(plain, value)) if isinstance(value, list | tuple) else value

    return plain(saved if isinstance(saved, Mapping) else {path.stem: saved})
