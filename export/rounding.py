"""Rounding weights to int8."""

import numpy as np
from numpy.typing import NDArray

from qmkit.export.weights import Floats

Quantized = tuple[NDArray[np.int8], Floats]
"""Whole numbers, and the scales that they are multiplied by."""

_TABLE_ROWS = 8192
_BLOCK = 64
_DAMPING = 0.5


def quantize_table(table: Floats) -> Quantized:
    """Round an embedding table, with a scale for each row."""
    peaks = np.maximum(table.max(axis=1), -table.min(axis=1))
    scales = np.maximum(peaks, 1e-30)[:, None] / 127
    values = np.empty(table.shape, np.int8)
    for start in range(0, len(table), _TABLE_ROWS):
        rows = slice(start, start + _TABLE_ROWS)
        values[rows] = np.rint(table[rows] / scales[rows])
    return values, scales


def quantize_matrix(matrix: Floats, inputs: Floats | None = None) -> Quantized:
    """Round an (inputs, outputs) matrix, with a scale for each output.

    An x86 CPU without VNNI adds the products of inputs 2i and 2i + 1 in 16 bits. That cannot
    saturate if the two weights add up to at most 128, as 255 x 128 < 32768. Keeping to this bound
    gives exact sums on every CPU, and costs less than half of the bit that 7-bit weights give up.

    Given examples of the ``inputs``, each row makes up for the errors of the rows before it, as
    far as their channels move together (the method of GPTQ and LDLQ).
    """
    even = len(matrix) // 2 * 2
    sums = matrix[0:even:2] + matrix[1:even:2]
    peaks = np.maximum(np.abs(matrix).max(axis=0), np.abs(sums).max(axis=0, initial=0))
    scales = np.maximum(peaks, 1e-30) / 127  # Rounding both weights up adds one.
    exact = np.ascontiguousarray(matrix / scales)
    values = np.rint(exact) if inputs is None else _round_with_feedback(exact, inputs)
    return values.astype(np.int8), scales


def _round_with_feedback(exact: Floats, inputs: Floats) -> Floats:
    gram = inputs.T @ inputs
    # Damping keeps a small sample from being fitted too closely.
    gram[np.diag_indices(len(gram))] += _DAMPING * np.trace(gram) / len(gram) + 1e-12
    upper = np.linalg.cholesky(gram[::-1, ::-1])[::-1, ::-1]
    feedback = np.ascontiguousarray((upper / upper.diagonal()).T)
    values, errors = np.empty_like(exact), np.empty_like(exact)
    for start in range(0, len(exact), _BLOCK):
        block = slice(start, start + _BLOCK)
        for row, wanted in enumerate(
            exact[block] + feedback[block, :start] @ errors[:start], start
        ):
            value = np.rint(wanted + feedback[row, start:row] @ errors[start:row])
            if row % 2:
                value = value.clip(-128 - values[row - 1], 128 - values[row - 1])
            values[row] = value.clip(-127, 127)
            errors[row] = exact[row] - values[row]
    return values
