"""Turns Python's values, and those of numpy and pandas, into the JSON values that they mean."""

import sys
from collections.abc import Mapping
from datetime import date, time, timedelta
from json import JSONEncoder
from math import isnan
from typing import Any

# A float has room for no more digits of an integer than this.
_LARGEST_EXACT = 2**53

_encode = JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def to_json(value: object) -> str:
    return _encode(plain(value))


def plain(value: Any) -> object:
    """Returns the value with nothing in it but dicts, lists, strings, numbers, booleans and None."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        # NaN is how pandas marks a missing value.
        return None if isnan(value) else float(value)
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    library = type(value).__module__.partition(".")[0]
    if library == "pandas":
        return _from_pandas(value)
    if library == "numpy":
        return _from_numpy(value)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return _from_other(value)


def _from_other(value: Any) -> object:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{'-' if value < timedelta() else ''}PT{abs(value).total_seconds():f}".rstrip("0").rstrip(".") + "S"
    # These two are known by name, since importing their modules would slow every interpreter's start.
    if type(value).__name__ == "UUID":
        return str(value)
    if type(value).__name__ == "Decimal":
        return _from_decimal(value)
    # These are the tables and columns of polars and pyarrow, and arrays of other kinds.
    for method in ("to_dicts", "to_pylist", "to_list", "tolist"):
        if convert := getattr(value, method, None):
            return plain(convert())
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def _from_decimal(value: Any) -> object:
    if value.is_finite() and value == value.to_integral_value():
        return int(value)
    if value.is_finite() and type(value)(repr(float(value))) != value:
        raise ValueError(f"the Decimal {value} has more digits than a float: send it as str(value)")
    return plain(float(value))


def _from_numpy(value: Any) -> object:
    if not hasattr(value, "dtype"):
        return _from_other(value)
    kind = value.dtype.kind
    # tolist() would make numbers of times, and give a short float digits that it never had.
    needs_care = kind in "Mm" or (kind == "f" and value.dtype.itemsize != 8)
    if not needs_care:
        return plain(value.tolist())
    if value.ndim > 0:
        return [plain(item) for item in value]
    if kind == "f":
        return plain(float(str(value)))
    if str(value) == "NaT":
        return None
    return str(value) if kind == "M" else plain(value.astype("timedelta64[us]").item())


def _from_pandas(value: Any) -> object:
    pandas = sys.modules["pandas"]
    if value is pandas.NaT or value is pandas.NA:
        return None
    if isinstance(value, pandas.DataFrame):
        # An index with a name is data, such as the keys of a groupby.
        named = [name for name in value.index.names if name is not None and name not in value.columns]
        return plain((value.reset_index(named) if named else value).to_dict("records"))
    if isinstance(value, pandas.Series) and value.index.inferred_type == "string" and value.index.is_unique:
        return _from_row(value)
    if isinstance(value, pandas.Series | pandas.Index) and value.dtype == "float32":
        return plain(value.to_numpy())
    if isinstance(value, pandas.Period):
        return str(value)
    if hasattr(value, "_asdict"):  # A row from itertuples().
        return plain({name: item for name, item in value._asdict().items() if name != "Index"})
    return _from_other(value)


def _from_row(row: Any) -> object:
    """A row of numbers is all floats if one of its columns is, and by then a long ID has been rounded."""
    if row.dtype.kind == "f" and row.abs().between(_LARGEST_EXACT, 2**64).any():
        raise ValueError(
            "this row has a float too large to be an exact integer, and pandas may have made it of an ID: "
            'take the row from df.to_dict("records"), or send row.to_dict() if it is meant'
        )
    return plain(row.to_dict())
