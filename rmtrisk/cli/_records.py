"""The records of `rmtrisk risk`: one for each point, with columns for each engine."""

from argparse import Namespace

import numpy as np

from .._core.result import HEAVY_TAILS, PLOT_QUANTITIES, Risk
from .._core.types import Array
from . import _intervals
from ._formats import Columns, write_records

_ENGINE_DESCRIPTIONS = {
    "limit": "as n and d grow large",
    "exact": "the mean at this n, for Gaussian rows",
    "simulated": "the mean over {trials:,} draws of X",
}


def write_risk_records(
    engines: dict[str, list[Risk]], settings: list[dict[str, str]], options: Namespace, heading: str
) -> None:
    """Print the records. Columns without a prefix are the limit.

    `settings` holds the string fields of each estimator. A table of several engines compares only
    the quantities of `--show`.
    """
    columns = {engine: _collect_columns(results, settings) for engine, results in engines.items()}
    if "r2" in options.show:
        for engine, results in engines.items():
            columns[engine]["r2"] = _collect_r2(results)
            if engine == "simulated":
                columns[engine]["r2_stderr"] = _collect_r2([result.stderr for result in results])
    limit = columns.pop("limit")
    if options.format != "table":
        records = limit | {"engine": _repeat_value("limit", len(limit["test"]))}
        names = ["lam", *PLOT_QUANTITIES, *(f"{k}_stderr" for k in PLOT_QUANTITIES), "heavy_tailed"]
        for engine, table in columns.items():
            records |= {f"{engine}_{name}": table[name] for name in names if name in table}
    elif not columns:
        records, heading = limit, f"{heading}; risks in the limit of large n and d"
    else:
        keys = {"estimator", "n", "ratio"}.union(
            *settings, *(r.parameters for r in engines["limit"])
        )
        keys -= {"alpha"} if options.alpha is None else set()
        records = {name: column for name, column in limit.items() if name in keys}
        records |= _merge_engine_columns({"limit": limit, **columns}, options.show)
        trials = len(engines["simulated"][0].samples.test) if "simulated" in engines else 0
        notes = [
            f"{engine}: {_ENGINE_DESCRIPTIONS[engine].format(trials=trials)}" for engine in engines
        ]
        heading = "\n# ".join([heading, *notes, *[HEAVY_TAILS] * ("heavy_tailed" in records)])
    if options.r2 is not None and "r2" not in options.show:
        records["r2"] = _collect_r2(engines["limit"])
    if options.interval is not None:
        ends = _intervals.compute_columns(engines["limit"], options)
        records |= {name: _concatenate_parts(parts) for name, parts in ends.items()}
        heading += (
            f"\n# low, high: the range of {100 * options.interval:g}% of fits, for Gaussian rows"
        )
    write_records(records, options.format, heading)


def _merge_engine_columns(columns: dict[str, Columns], quantities: list[str]) -> Columns:
    records, simulated = {}, columns.get("simulated")
    if "exact" in columns and (columns["exact"]["lam"] != columns["limit"]["lam"]).any():
        records["exact_lam"] = columns["exact"]["lam"]
    for name in quantities:
        records |= {f"{engine}_{name}": table[name] for engine, table in columns.items()}
        if simulated:
            records[f"{name}_stderr"] = simulated[f"{name}_stderr"]
    if simulated and any(simulated["heavy_tailed"]):
        records["heavy_tailed"] = simulated["heavy_tailed"]
    return records


def _collect_columns(results: list[Risk], settings: list[dict[str, str]]) -> Columns:
    """Concatenate the tables of `results`, with None where a result lacks a column."""
    tables = [
        {"estimator": result.estimator, **strings, **result.to_dict()}
        for result, strings in zip(results, settings, strict=True)
    ]
    sizes, columns = [np.size(result.test) for result in results], {}
    for name in dict.fromkeys(name for table in tables for name in table):
        parts = [table.pop(name, None) for table in tables]  # frees each part after its copy
        columns[name] = _concatenate_parts(
            [
                part if isinstance(part, np.ndarray) else _repeat_value(part, size)
                for part, size in zip(parts, sizes, strict=True)
            ]
        )
    return columns


def _collect_r2(results: list[Risk]) -> Array:
    return _concatenate_parts([np.asarray(result.r2).ravel() for result in results])


def _repeat_value(value: str | None, count: int) -> Array:
    return np.broadcast_to(np.array(value, object), count)


def _concatenate_parts(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
