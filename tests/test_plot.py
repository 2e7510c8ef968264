import copy

import numpy as np
import pytest
from matplotlib import cycler, pyplot, rcParams
from numpy.testing import assert_allclose, assert_array_equal

from rmtrisk import Model, Spectrum, estimators, exact, mp, plot, risk, simulate
from validation.studies._spectra import sample_eigenvalues


def get_legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_law_draws_atom_and_clips_hard_edge():
    assert get_legend_texts(plot.law(mp.MarchenkoPastur([0.5, 4]))) == [
        "γ = 0.5",
        "γ = 4",
        "atom at 0, mass 0.75",
    ]
    assert plot.law(mp.MarchenkoPastur(1)).get_ylim()[1] < 3
    ax = plot.law(mp.MarchenkoPastur(0.5))
    assert ax.get_ylim()[1] > ax.lines[0].get_ydata().max()


@pytest.mark.parametrize(
    "ratio", [np.linspace(0.1, 4, 40), np.linspace(0.1, 4, 401), np.linspace(0.1, 1 - 1e-12, 99)]
)
def test_pole_is_clipped(ratio):
    ax = plot.risk(risk.ols(Model(), ratio=ratio))
    assert ax.get_ylim()[1] < (100 if ax.get_yscale() == "log" else 12)


def test_curve_without_pole_is_not_clipped():
    result = risk.optimal(Model(10, noise_var=1e-3), n=np.linspace(1, 1e4, 300))
    ax = plot.risk(result, quantity="excess")
    low, high = ax.get_ylim()
    assert low < result.excess.min() < result.excess.max() < high
    assert (ax.get_ylabel(), ax.get_yscale()) == ("excess risk", "log")


def test_grid_curves_have_distinct_markers():
    before = dict(rcParams)
    _, ax = pyplot.subplots()
    grid = risk.ridge(Model(10), [0.1, 1], n=[[30], [5], [20]])
    assert plot.risk(grid, ax=ax) is ax
    plot.risk(risk.bayes(Model(10), n=[5, 30]), ax=ax)
    assert get_legend_texts(ax) == ["λ = 0.1", "λ = 1", "Bayes"]
    assert_array_equal(ax.lines[1].get_xydata(), np.c_[[5, 20, 30], grid.test[[1, 2, 0], 1]])
    assert len({line.get_marker() for line in ax.lines}) == 3
    assert dict(rcParams) == before


def test_ols_is_horizontal_against_penalty():
    model = Model(10)
    ax = plot.risk(risk.ridge(model, np.geomspace(0.01, 10, 50), n=20), risk.ols(model, n=20))
    assert (ax.get_xlabel(), ax.get_xscale(), get_legend_texts(ax)) == (
        "penalty λ",
        "log",
        ["n = 20", "OLS"],
    )
    assert set(ax.lines[1].get_ydata()) == {2}


def test_risk_rejects_invalid_arguments():
    with pytest.raises(TypeError, match="must be Risk objects"):
        plot.risk(Model())
    with pytest.raises(ValueError, match="quantity must be one of"):
        plot.risk(risk.ols(Model(), ratio=2), quantity="loss")
    with pytest.raises(ValueError, match="no n to plot"):
        plot.risk(risk.ols(Model(), ratio=2), x="n")


def test_legend_labels_each_engine():
    model, n = Model(10), [4, 10, 20, 40]
    simulated = simulate.ols(model, n=n, trials=1000, rng=0)
    ax = plot.risk(simulated, ax=plot.risk(risk.ols(model, n=n), exact.ols(model, n=n)))
    labels = ["OLS, limit", "OLS, exact", "OLS, simulated ± 2 s.e.", "heavy tails: no error bar"]
    assert ax.get_legend_handles_labels()[1] == labels
    bars = np.array(ax.containers[0].lines[2][0].get_segments())
    expected = 4 * simulated.stderr.test[~simulated.heavy_tailed]
    assert_allclose(np.ptp(bars[:, :, 1], axis=1), expected, rtol=1e-10)

    plot.risk(exact.bayes(model, n=n), ax=ax)
    labels = ["OLS", "Bayes", "exact", "limit", "simulated ± 2 s.e.", "heavy tails: no error bar"]
    assert ax.get_legend_handles_labels()[1] == labels


def test_duplicate_labels_are_numbered():
    results = [risk.ols(Model(signal=signal), ratio=[2, 3]) for signal in (1, 5)]
    ax = plot.risk(*results)
    assert get_legend_texts(ax) == ["OLS", "OLS (2)"]
    assert ax.lines[0].get_color() != ax.lines[1].get_color()
    assert get_legend_texts(plot.risk(*results, label=["weak", "strong"])) == ["weak", "strong"]


def test_legend_lists_subset_of_large_grid():
    grid = risk.ridge(Model(10), np.logspace(-3, 1, 41)[:, None], n=np.arange(2, 60))
    assert get_legend_texts(plot.risk(grid)) == [
        "λ = 0.001",
        "λ = 0.01",
        "λ = 0.1",
        "λ = 1",
        "λ = 10",
    ]
    simulated = simulate.ridge(Model(10), 0.1, n=[5, 10, 20], trials=30, rng=0)
    assert get_legend_texts(plot.risk(simulated.samples)) == ["λ = 0.1, given X"]


def test_line_has_gap_at_pole():
    result = risk.ols(Model(100), n=[20, 50, 200])
    heights = plot.risk(result).lines[0].get_ydata()
    assert_array_equal(heights, np.insert(result.test, 2, np.nan))


SINGULAR_MODEL = Model(cov=[1] * 20 + [0] * 20)


@pytest.mark.parametrize("quantity", ["test", "train"])
@pytest.mark.parametrize(("fit_count", "lam", "gaps"), [(3, 0, [2]), (np.inf, 0, []), (3, 0.1, [])])
def test_ensemble_has_a_gap_only_at_its_pole(quantity, fit_count, lam, gaps):
    ensemble = estimators.SubsampleEnsemble([5, 15, 25, 50, 100], lam, fit_count)
    results = [
        risk.compute_risk(SINGULAR_MODEL, ensemble, n=100),
        risk.compute_risk(SINGULAR_MODEL, ensemble, n=2 * ensemble.subsample_size),
        copy.copy(risk.compute_risk(Model(20), ensemble, n=100)),
    ]
    ensemble = estimators.SubsampleEnsemble(20, lam, fit_count)
    results.append([risk.compute_risk(Model(d), ensemble, n=100) for d in (5, 15, 25, 50)])
    for result in results:
        heights = plot.risk(result, quantity=quantity).lines[0].get_ydata()
        assert_array_equal(np.flatnonzero(np.isnan(heights)), gaps)


@pytest.mark.parametrize(
    ("estimator", "gaps"),
    [
        (estimators.GradientFlow(np.inf), [2]),
        (estimators.GradientFlow(1000), []),
        (estimators.PCR([5, 15, 20, 20]), [2]),
        (estimators.PCR(5), []),
        (estimators.SubsampleEnsemble([5, 15, 25, 50]), [2]),
        (estimators.RandomProjection(30), [2]),
    ],
    ids=repr,
)
def test_estimator_that_equals_least_squares_has_a_gap_at_the_rank(estimator, gaps):
    result = risk.compute_risk(SINGULAR_MODEL, estimator, n=[5, 15, 25, 50])
    assert_array_equal(np.flatnonzero(np.isnan(plot.risk(result).lines[0].get_ydata())), gaps)


def test_empty_input_raises_value_error():
    with pytest.raises(ValueError, match="nothing to plot"):
        plot.risk(risk.ols(Model(), ratio=[]))
    with pytest.raises(ValueError, match="nothing to plot"):
        plot.law(mp.MarchenkoPastur([]))


def test_noise_fit_is_drawn_over_histogram(rng):
    values = sample_eigenvalues(np.array([1e4, 6] + [1] * 198), 100, rng)
    fit = mp.fit_noise(values, n=100, d=200)
    ax = plot.law(fit, values)
    heights, bin_edges, _ = ax.patches[0].get_data()
    assert_allclose(heights @ np.diff(bin_edges), 99 / 200)
    lines = {line.get_label(): line.get_xdata() for line in ax.lines}
    assert lines[f"threshold {fit.threshold:.4g}"][0] == fit.threshold
    assert_allclose(lines["2 above it"], values[-2])
    assert ax.get_xlim()[1] < 20
    assert_allclose(plot.law(fit, values[100:]).patches[0].get_data().values, heights)


@pytest.mark.parametrize("log", [False, True])
def test_fitted_bulk_of_a_small_table_is_smooth(rng, log):
    values = sample_eigenvalues(np.linspace(1, 4, 15), 3000, rng)
    fit = mp.fit_noise(values, n=3000, d=15)
    assert len(fit.law.intervals) > 3
    x, density = plot.law(fit, values, log=log).lines[0].get_data()
    assert_allclose(x[[0, -1]], fit.law.edges, rtol=1e-3)
    assert_allclose(np.trapezoid(density, np.log10(x) if log else x), 1, rtol=1e-3)
    # The total variation is twice the height of each peak.
    assert np.abs(np.diff(density)).sum() < 3 * density.max()
    # The population eigenvalues are uniform on [1, 4]. Smoothing is biased next to an edge.
    linear_density = density / (x * np.log(10) if log else 1)
    assert_allclose(linear_density[(x > 1.3) & (x < 3.7)], 1 / 3, rtol=0.35)


@pytest.mark.parametrize("location", ["upper center", "lower center"])
def test_threshold_line_stops_at_the_legend(location):
    ax = plot.law(mp.MarchenkoPastur(0.5), threshold=1.5)
    legend, line = ax.legend(loc=location), ax.lines[-1]
    ax.figure.canvas.draw()
    assert not line.get_clip_box().fully_overlaps(legend.get_window_extent())
    assert line.get_clip_box().height > ax.bbox.height / 2


def test_wide_spectrum_uses_log_axis(rng):
    values = Spectrum.power_law(60, 2).values
    ax = plot.law(mp.DeformedMarchenkoPastur(0.5, values), sample_eigenvalues(values, 120, rng))
    plot.law(mp.MarchenkoPastur(0.5), ax=ax)
    assert ax.get_xscale() == "log"
    for x, y in (line.get_data() for line in ax.lines):
        assert_allclose(np.trapezoid(y, np.log10(x)), 1, rtol=0.01)
    assert ax.lines[0].get_linestyle() != ax.lines[1].get_linestyle()


def test_law_rejects_invalid_arguments():
    with pytest.raises(ValueError, match="require a single distribution"):
        plot.law(mp.MarchenkoPastur([1, 2]), [1, 2])
    with pytest.raises(ValueError, match="scale=0"):
        plot.law(mp.fit_noise([1, 0, 0, 0], n=9, d=4))


def test_state_is_independent_of_gid():
    model = Model(10)
    ax = plot.risk(risk.ols(model, n=[20, 40]))
    assert ax.lines[0].get_gid() is None
    ax.lines[0].set_gid("caller")
    plot.risk(exact.ols(model, n=[20, 40]), ax=ax)
    assert get_legend_texts(ax) == ["OLS, limit", "OLS, exact"]
    assert [line.get_gid() for line in ax.lines] == ["caller", None]
    assert ax.lines[0].get_color() == ax.lines[1].get_color()


def test_rcparams_are_respected():
    settings = {
        "figure.figsize": (3, 2),
        "axes.prop_cycle": cycler(color=["red", "green"]),
        "lines.markersize": 9,
        "legend.fontsize": 17,
    }
    with pyplot.rc_context(settings):
        ax = plot.risk(risk.ridge(Model(10), [[0.1], [1]], n=[5, 20, 40]))
    assert tuple(ax.figure.get_size_inches()) == (3, 2)
    assert [line.get_color() for line in ax.lines] == ["red", "green"]
    assert ax.lines[0].get_markersize() == 9
    assert ax.get_legend().get_texts()[0].get_fontsize() == 17


def test_alpha_is_used_as_axis_and_label():
    ax = plot.risk(risk.ridge(Model(10), alpha=[[1], [3], [7]], n=[5, 20]))
    assert (ax.get_xlabel(), get_legend_texts(ax)) == ("penalty α = nλ", ["n = 5", "n = 20"])
    ax = plot.risk(risk.ridge(Model(10), alpha=[[1], [3]], n=[5, 20, 40]))
    assert (ax.get_xlabel(), get_legend_texts(ax)) == ("number of rows n", ["α = 1", "α = 3"])
