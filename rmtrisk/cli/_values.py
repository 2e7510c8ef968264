"""The values of options: lists and ranges of numbers, arrays in files, and named covariances."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os.path import isfile
from tokenize import TokenError

import numpy as np

from .._core.types import Array
from .._core.validation import as_float_array, check_integer, require_size
from ..spectrum import Spectrum

MAX_RECORDS = 10**6
FAMILY_HELP = "ar1:RHO, equicorrelated:RHO, power_law:EXPONENT or spiked:VALUE,VALUE,..."
LIST_HELP = """\
A LIST is numbers and ranges, separated by commas. The range LOW:HIGH has 40 points and
LOW:HIGH:COUNT has COUNT; they are evenly spaced on a log scale if LOW is above 0."""
_FAMILY_NAMES = ("ar1", "equicorrelated", "power_law", "spiked")
_DEFAULT_COUNT = 40
_READ_ERRORS = {  # by a fragment of NumPy's message
    "EOF: reading": "is empty or truncated",
    "greater than file size": "is truncated",
    "magic string": "is not in .npy format (.npz, CSV and pickle files are not supported)",
    "Python objects": "has dtype object, which would require unpickling",
}


@dataclass(frozen=True)
class Grid:
    """A parsed LIST. Each part is (low, high, count), with count 0 where none was given."""

    parts: tuple[tuple[float, float, int], ...]
    is_integer: bool

    @classmethod
    def from_string(
        cls,
        text: str,
        option: str,
        is_integer: bool = False,
        check_value: Callable[[float, str], Array] = as_float_array,
    ) -> Grid:
        """Parse `text`, and pass each number and each end of a range to `check_value`."""
        parts = []
        for item in text.split(","):
            fields = [parse_number(field, option) for field in item.split(":")]
            for value in fields[:2]:
                check_value(value, option)
            if len(fields) == 1:
                parts.append((fields[0], fields[0], 1))
                continue
            if len(fields) > 3 or not -np.inf < fields[0] < fields[1] < np.inf:
                raise ValueError(f"{option}: a range is LOW:HIGH or LOW:HIGH:COUNT, got {item!r}")
            name = f"the count in {option}"
            count = check_integer(fields[2], name, 2, MAX_RECORDS) if len(fields) == 3 else 0
            parts.append((fields[0], fields[1], count))
        return cls(tuple(parts), is_integer)

    def generate_points(self, required_points: Sequence[float] = (), min_count: int = 0) -> Array:
        """Return the values. A range without a count includes the `required_points` inside it."""
        segments = []
        for low, high, count in self.parts:
            if low == high:
                segments.append(np.array([low]))
                continue
            size = max(count or _DEFAULT_COUNT, min_count)
            points = np.geomspace(low, high, size) if low > 0 else np.linspace(low, high, size)
            # Round, so that round-off error does not move a point away from 0 or 1.
            points[np.abs(points) < 1e-14 * -low] = 0
            rounded = points.round() if self.is_integer else [float(f"{x:.13g}") for x in points]
            inside = [x for x in required_points if low < x < high and (min_count or not count)]
            segments.append(np.union1d(rounded, inside))
        return np.concatenate(segments)


def format_option(name: str) -> str:
    return "--" + name.replace("_", "-")


def parse_number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{option}: {text!r} is not a number") from None


def load_array(path: str, option: str) -> Array:
    """Load a .npy file by memory mapping, which never unpickles and validates the file size."""
    try:
        stored = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise ValueError(f"{option}: cannot read {path!r}: {error.strerror or error}") from None
    except (ValueError, EOFError, OverflowError, SyntaxError, TokenError) as error:
        raise ValueError(
            f"{option}: {path!r} {_describe_read_error(error)}; load your data in Python "
            "and write it with numpy.save('file.npy', numpy.asarray(data, float))"
        ) from None
    # Keep the precision, which determines the rank tolerance; normalize only the byte order.
    return np.asarray(stored, stored.dtype.newbyteorder("="))


def _describe_read_error(error: Exception) -> str:
    causes = (cause for fragment, cause in _READ_ERRORS.items() if fragment in str(error))
    return next(causes, "has a corrupt .npy header")


def parse_covariance(
    text: str, option: str, d: int | None, per_feature: bool = False
) -> float | Array | Spectrum:
    """Parse a number, a file name or a family. `per_feature` expands a family to an array."""
    if not is_family(text):
        try:
            return float(text)
        except ValueError:
            return load_array(text, option)
    name, _, parameters = text.replace("power-law", "power_law").partition(":")
    if name not in _FAMILY_NAMES or not parameters:
        raise ValueError(f"{option}: {text!r} is not a .npy file, or one of {FAMILY_HELP}")
    if d is None:
        raise ValueError(f"{option} {text} requires the number of features; add --d")
    if name == "spiked":
        spectrum = Spectrum.spiked(
            d, [parse_number(item, option) for item in parameters.split(",")]
        )
    else:
        spectrum = getattr(Spectrum, name)(d, parse_number(parameters, option))
    if not per_feature:
        return spectrum
    require_size(d, option)
    return np.repeat(spectrum.values, spectrum.counts) if spectrum.diagonal else spectrum.matrix()


def is_family(text: str) -> bool:
    if text.endswith(".npy"):
        return False
    return text.partition(":")[0] in _FAMILY_NAMES or (":" in text and not isfile(text))
