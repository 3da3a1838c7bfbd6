"""The masks in a picture, a table of numbers, or the arrays of MATLAB, NumPy or PyTorch."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labctl.core import limits
from labctl.core.errors import InputError
from labctl.core.planes import MOST_LAYERS
from labctl.data.arrays import ARRAY_SUFFIXES, in_natural_order, named_arrays, padded_numbers
from labctl.data.numbers import is_number, read_numbers
from labctl.data.pictures import read_pages, read_picture
from labctl.data.sheets import WORKBOOK_SUFFIXES, Sheet, read_sheets
from labctl.data.torch_files import TORCH_SUFFIXES

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".asc", *WORKBOOK_SUFFIXES)
_LEAST_SIDE = 8

TOO_MANY_LAYERS = (
    f"labctl runs at most {MOST_LAYERS} layers, so a deeper network has to be trained again with "
    "fewer."
)


def read_masks(path: Path, variables: str | None = None) -> dict[str, NDArray[Any]]:
    """Each (y, x) as it was saved, by a name for messages. `variables` chooses among several."""
    suffix = path.suffix.lower()
    if suffix in ARRAY_SUFFIXES:
        return _of_arrays(path, variables)
    if suffix in _TABLE_SUFFIXES:
        sheets = read_sheets(path, variables, limits.MASK_TEXT_BYTES)
        return {sheet.title: _of_sheet(sheet) for sheet in sheets}
    if suffix in (".tif", ".tiff") and len(pages := list(read_pages(path))) > 1:
        return {f"{path} [page {number}]": page for number, page in enumerate(pages, start=1)}
    return {str(path): read_picture(path, must_be_grey=True)}


def _of_arrays(path: Path, variables: str | None) -> dict[str, NDArray[Any]]:
    alone = path.suffix.lower() == ".npy"
    arrays = named_arrays(path, None if alone else variables)
    names = list(arrays)
    if not variables:
        # PyTorch keeps its layers in the order in which the model made them.
        is_ordered = path.suffix.lower() in TORCH_SUFFIXES
        names = in_natural_order(names) if is_ordered else sorted(names, key=padded_numbers)
    masks, too_many = {}, 0
    for name in names:
        array, title = arrays[name], str(path) if alone else f"{path} [{name}]"
        if array.ndim == 3 and len(array) > max(MOST_LAYERS, array.shape[-1]):
            array = np.moveaxis(array, -1, 0)  # MATLAB stacks along the last axis.
        if array.ndim not in (2, 3) or min(array.shape[-2:]) < _LEAST_SIDE:
            continue
        if array.size > limits.IMAGE_PIXELS:
            raise InputError(f"{title} is over {limits.IMAGE_PIXELS // 10**6} megapixels.")
        if array.ndim == 2:
            masks[title] = array
        elif len(array) <= MOST_LAYERS:
            masks |= {f"{title} slice {at}": one for at, one in enumerate(array, start=1)}
        else:
            too_many = len(array)
    if too_many and not masks:
        raise InputError(f"{path} holds a stack of {too_many} masks. {TOO_MANY_LAYERS}")
    if not masks:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(
            f"{path} must hold one mask or a stack of up to {MOST_LAYERS}, not {shapes}."
        )
    return masks


def _has_a_row_too_many(height: int, width: int) -> bool:
    """A mask is square, and a panel has an even number of rows."""
    return height == width + 1 or (height != width and height % 2 == 1)


def _of_sheet(sheet: Sheet) -> NDArray[np.float64]:
    rows = [row for row in sheet.rows if not row.is_comment]
    while rows and not any(map(is_number, rows[0].cells[1:])):
        rows.pop(0)
    if len(rows) < _LEAST_SIDE:
        raise InputError(f"{sheet.title} has {len(rows)} rows of numbers, too few for a mask.")
    grid = [row.cells[: max(i for i, cell in enumerate(row.cells, 1) if cell)] for row in rows]
    # pandas numbers the columns in a first row, and the rows in a first column.
    counted = [str(at) for at in range(len(grid[0]))]
    if grid[0] == ["", *counted[:-1]]:
        rows, grid = rows[1:], [cells[1:] for cells in grid[1:]]
    elif grid[0] == counted and _has_a_row_too_many(len(grid), len(counted)):
        rows, grid = rows[1:], grid[1:]
    width = len(grid[0])
    for row, cells in zip(rows, grid, strict=True):
        if len(cells) != width:
            raise InputError(f"{sheet.place(row)} has {len(cells)} values, and the first {width}.")
    every = [cell for cells in grid for cell in cells]
    beside = partial(sheet.decimal_mark, rows)
    values = read_numbers(every, "value", lambda at: sheet.place(rows[at // width]), beside)
    return np.array(values).reshape(-1, width)
