"""The minimum-norm fit with AR(1) and with equicorrelated features.

After Hastie, Montanari, Rosset and Tibshirani, "Surprises in high-dimensional ridgeless least
squares interpolation".
"""

from collections.abc import Sequence

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from rmtrisk import Model, Spectrum, plot, risk, simulate


def draw(
    rhos: Sequence[float] = (0.0, 0.25, 0.5, 0.75),
    signal: float = 5.0,
    n: int = 200,
    trials: int = 10,
    seed: int = 0,
) -> Figure:
    figure, axes = pyplot.subplots(
        1, 2, figsize=(9, 3.6), layout="constrained", squeeze=False, sharey=True
    )
    families = {"AR(1)": Spectrum.ar1, "equicorrelated": Spectrum.equicorrelated}
    for ax, (name, family) in zip(axes.flat, families.items(), strict=True):
        for rho in rhos:
            limit = Model(cov=family(10**5, rho), signal=signal)
            results = [risk.ols(limit, ratio=np.logspace(-1, 1, 401))]
            for d in np.ceil(n * np.logspace(-1, 1, 10)).astype(int).tolist():
                model = Model(cov=family(d, rho), signal=signal)
                results.append(simulate.ols(model, n=n, trials=trials, rng=seed))
            plot.risk(*results, quantity="excess", label=f"ρ = {rho:g}", ax=ax)
        ax.set(title=name, yscale="linear")
    axes.flat[0].set_ylim(0, 1.6 * signal)
    return figure
