"""A linear SVM by coordinate descent on its dual (Hsieh et al., 2008)."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_MOST_SWEEPS = 2000


def fit_hinge(signed: Floats, costs: Floats, start: Floats, tolerance: float = 1e-3) -> tuple[Floats, Floats]:
    """The weights w that minimise |w|^2 / 2 + sum of cost * max(0, 1 - w . row), and the dual variables.

    `signed` [n, D] has each example times its sign. `start` [n] are dual variables to start from.
    """
    duals, random = start.copy(), np.random.default_rng(0)
    weights, norms = duals @ signed, np.einsum("nd,nd->n", signed, signed)
    for _ in range(_MOST_SWEEPS):
        slopes = signed @ weights - 1
        # Most examples sit at a bound and want to stay there, so a sweep visits only the others.
        moving = np.flatnonzero(
            ((slopes < -tolerance) & (duals < costs)) | ((slopes > tolerance) & (duals > 0))
        )
        if not len(moving):
            break
        for row in random.permutation(moving).tolist():
            example = signed[row]
            dual = min(max(duals[row] - (example @ weights - 1) / norms[row], 0.0), costs[row])
            weights += (dual - duals[row]) * example
            duals[row] = dual
    return weights, duals
