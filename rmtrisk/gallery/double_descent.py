"""Double descent of the minimum-norm fit, for several signal strengths.

After Hastie, Montanari, Rosset and Tibshirani, "Surprises in high-dimensional ridgeless least
squares interpolation".
"""

from collections.abc import Sequence

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from rmtrisk import Model, plot, risk, simulate


def draw(
    signals: Sequence[float] = (1.0, 2.33, 3.66, 5.0),
    noise_var: float = 1.0,
    n: int = 200,
    trials: int = 50,
    seed: int = 0,
) -> Figure:
    figure, ax = pyplot.subplots(figsize=(6.4, 4), layout="constrained")
    for signal in signals:
        theory = risk.ols(Model(signal=signal, noise_var=noise_var), ratio=np.logspace(-1, 1, 401))
        models = [
            Model(d, signal=signal, noise_var=noise_var)
            for d in np.ceil(n * np.logspace(-1, 1, 14)).astype(int).tolist()
        ]
        simulated = [simulate.ols(model, n=n, trials=trials, rng=seed) for model in models]
        plot.risk(theory, *simulated, quantity="excess", label=f"‖β‖² = {signal:g}", ax=ax)
    return figure
