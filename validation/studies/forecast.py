"""Forecasts from 200 samples to 1,600, against the true error and simpler extrapolations.

`python -m validation.studies.forecast` prints the table of docs/forecast.md.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from rmtrisk import forecast

from ..study import Finding, Study
from ._datasets import DEVELOPMENT, HELD_OUT, SYNTHETIC
from ._forecast_trials import PILOT_SIZE, REQUIRED_SIZE, TARGET_SIZE, Trial, run_trials

_GROUPS = {"synthetic": SYNTHETIC, "real, development": DEVELOPMENT, "real, held out": HELD_OUT}
_QUICK_PROBLEMS = ("cells", "Computers", "CPS1988", "gpa2")
_MAX_RELATIVE_ERROR, _MAX_ERROR_RATIO, _MIN_COVERAGE, _MAX_WIDTH = 0.04, 1.1, 0.85, 1.8
_NULL_PILOT_COUNT, _MAX_FALSE_SIGNAL_RATE = 200, 0.1


class Score(NamedTuple):
    """Mean absolute log errors, fractions of the trials, and a median."""

    relative: float
    relative_repeated: float  # of a ratio of 1
    error: float
    pilot: float
    repeated: float
    power_law: float
    coverage: float
    relative_coverage: float
    needed_absolute: float  # the fraction within a factor of 2
    needed_relative: float
    width: float  # high/low

    @classmethod
    def from_trials(cls, trials: list[Trial]) -> Score:
        logs = dict(zip(Trial._fields[3:], np.array([t[3:] for t in trials]).T, strict=True))
        logs["flat"] = logs["repeated"] - logs["pilot"]
        names = "relative", "flat", "forecast", "pilot", "repeated", "power_law"
        columns = [np.abs(logs[name]) for name in names]
        columns += [(logs[f"{p}low"] <= 0) & (logs[f"{p}high"] >= 0) for p in ("", "relative_")]
        columns += [np.abs(logs[f"needed_{p}"]) <= np.log(2) for p in ("absolute", "relative")]
        width = np.exp(np.median(logs["high"] - logs["low"]))
        return cls._make([*np.mean(columns, axis=1).tolist(), float(width)])


def run_study(quick: bool) -> Study:
    trials = _run_all_trials(quick)
    findings = _check_targets("real data", [t for t in trials if t.group != "synthetic"])
    if held_out := [t for t in trials if t.group == "real, held out"]:
        findings += _check_targets("held-out data", held_out)
    score = Score.from_trials(trials)
    findings += [
        Finding(
            f"the median high/low of the 90% intervals is at most {_MAX_WIDTH}",
            f"{score.width:.2f}",
            met=score.width <= _MAX_WIDTH,
        ),
        Finding(
            "the log error is below those of repeating the pilot's error and of a power law",
            f"{score.error:.3f} against {score.repeated:.3f} and {score.power_law:.3f}",
            met=score.error < min(score.repeated, score.power_law),
        ),
        Finding(
            f"`samples_needed` is within 2× of {REQUIRED_SIZE} more often for a relative target",
            f"{score.needed_relative:.0%} against {score.needed_absolute:.0%} for an absolute one",
            met=score.needed_relative > score.needed_absolute,
        ),
        Finding(
            f"control: a constant curve misses {_MAX_RELATIVE_ERROR} on the relative error",
            f"{score.relative_repeated:.3f}",
            met=score.relative_repeated > _MAX_RELATIVE_ERROR,
        ),
    ]
    if not quick:
        findings += [_check_false_signals(10, "lognormal"), _check_false_signals(1000, "normal")]
    method = (
        f"{len(trials)} pilots of {PILOT_SIZE} samples from {len({t.problem for t in trials})} "
        f"problems. The true error is the mean test error of tuned ridge, at n = {PILOT_SIZE}, "
        f"{REQUIRED_SIZE} and {TARGET_SIZE:,}. The power law is fitted to the pilot's "
        "leave-one-out errors at n = 25, 50, 100 and 200."
    )
    return Study("Forecasts from a pilot", method, findings, partial(_draw_figure, trials))


def _check_targets(name: str, trials: list[Trial]) -> list[Finding]:
    score = Score.from_trials(trials)
    return [
        Finding(
            f"{name}: the relative error has a mean log error of at most {_MAX_RELATIVE_ERROR}",
            f"{score.relative:.3f}",
            met=score.relative <= _MAX_RELATIVE_ERROR,
        ),
        Finding(
            f"{name}: the log error is at most {_MAX_ERROR_RATIO} times that of leave-one-out",
            f"{score.error:.3f} against {score.pilot:.3f}: {score.error / score.pilot:.2f}×",
            met=score.error <= _MAX_ERROR_RATIO * score.pilot,
        ),
        Finding(
            f"{name}: 90% intervals cover at least {_MIN_COVERAGE:.0%}",
            f"{score.coverage:.0%}",
            met=score.coverage >= _MIN_COVERAGE,
        ),
    ]


def _check_false_signals(d: int, distribution: str) -> Finding:
    rng = np.random.default_rng(d)
    pilots = (
        (rng.normal(size=(PILOT_SIZE, d)), getattr(rng, distribution)(size=PILOT_SIZE))
        for _ in range(_NULL_PILOT_COUNT)
    )
    rate = sum(forecast.from_pilot(X, y).has_signal for X, y in pilots) / _NULL_PILOT_COUNT
    return Finding(
        f"an independent {distribution} y has a signal in at most "
        f"{_MAX_FALSE_SIGNAL_RATE:.0%} of pilots, at d = {d:,}",
        f"{rate:.1%}",
        met=rate <= _MAX_FALSE_SIGNAL_RATE,
    )


def _run_all_trials(quick: bool) -> list[Trial]:
    return [
        trial
        for group, problems in _GROUPS.items()
        for name, load_dataset in problems.items()
        if not quick or name in _QUICK_PROBLEMS
        for trial in run_trials(group, name, load_dataset(), 10 if quick else 16)
    ]


def _compute_group_scores(key: Callable[[Trial], str], trials: list[Trial]) -> dict[str, Score]:
    names = dict.fromkeys(map(key, trials))
    return {name: Score.from_trials([t for t in trials if key(t) == name]) for name in names}


def _draw_figure(trials: list[Trial], figure: Figure) -> None:
    scores = _compute_group_scores(lambda trial: f"{trial.problem} ({trial.d})", trials)
    ax = figure.add_subplot()
    for field, label, marker, color in (
        ("error", "forecast", "o", "#0072B2"),
        ("relative", "forecast, relative", ".", "#009E73"),
        ("repeated", "the pilot's error", "+", "k"),
        ("power_law", "power law", "x", "#D55E00"),
    ):
        errors = [getattr(score, field) for score in scores.values()]
        ax.plot(errors, list(scores), marker, color=color, label=label)
    ax.set(xlabel="mean absolute log error at 1,600 samples", ylabel="problem (d)", xlim=(0, None))
    ax.tick_params(axis="y", labelsize="xx-small")
    ax.invert_yaxis()
    ax.legend(frameon=False, fontsize="small")


def _print_table() -> None:
    trials = _run_all_trials(quick=False)
    keys: list[Callable[[Trial], str]] = [
        lambda trial: "all",
        lambda trial: "synthetic" if trial.group == "synthetic" else "real",
        lambda trial: trial.group,
        lambda trial: f"{trial.problem} (d = {trial.d})",
    ]
    scores = {name: s for key in keys for name, s in _compute_group_scores(key, trials).items()}
    print(
        "| Problems | Relative | Relative, repeat | Forecast | Pilot | Repeat | Power law "
        "| Covered | Covered, relative | Rows, absolute | Rows, relative | High/low |"
    )
    print("|---" * 12 + "|")
    for name, score in scores.items():
        cells = [f"{value:.3f}" for value in score[:6]] + [f"{value:.0%}" for value in score[6:10]]
        print(f"| {name} | {' | '.join(cells)} | {score.width:.2f} |")


if __name__ == "__main__":
    _print_table()
