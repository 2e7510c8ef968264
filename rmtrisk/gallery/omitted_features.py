"""Omitted features act as noise, so an overparameterized model can have the minimum risk.

After Hastie, Montanari, Rosset and Tibshirani, "Surprises in high-dimensional ridgeless least
squares interpolation".
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from rmtrisk import Model, Risk, plot, risk, simulate


def draw(
    decays: Sequence[float] = (0.5, 1, 2, 5),
    signal: float = 5.0,
    noise_var: float = 1.0,
    n: int = 200,
    trials: int = 50,
    seed: int = 0,
) -> Figure:
    def add_omitted_signal(unit_risk: Risk, decay: float) -> Risk:
        """Scale the risk for unit signal and noise, and add the omitted signal."""
        omitted_signal = signal * (1 + unit_risk.ratio) ** -decay
        total = (signal - omitted_signal) * unit_risk.bias + (
            noise_var + omitted_signal
        ) * unit_risk.variance
        if unit_risk.stderr is None:
            return replace(unit_risk, excess=total + omitted_signal)
        stderr = replace(
            unit_risk.stderr, excess=(noise_var + omitted_signal) * unit_risk.stderr.variance
        )
        return replace(unit_risk, excess=total + omitted_signal, stderr=stderr)

    results = [risk.ols(Model(), ratio=np.logspace(-1, 1, 401))]
    for d in np.ceil(n * np.logspace(-1, 1, 14)).astype(int).tolist():
        results.append(simulate.ols(Model(d), n=n, trials=trials, rng=seed))
    figure, ax = pyplot.subplots(figsize=(6.4, 4), layout="constrained")
    for decay in decays:
        scaled = (add_omitted_signal(result, decay) for result in results)
        plot.risk(*scaled, quantity="excess", label=f"a = {decay:g}", ax=ax)
    ax.set_ylabel("excess risk, with the unseen signal")
    return figure
