"""Python's values and names, as the wire has them."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any, TypeAlias

# A precise union would make every handler narrow a value whose shape its author knows.
Json: TypeAlias = Any


def to_json(value: object) -> str:
    """Raises TypeError, ValueError or RecursionError for what JSON cannot hold."""
    return _ENCODER.encode(value)


def to_camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def present(**fields: Json) -> dict[str, Json]:
    return {name: value for name, value in fields.items() if value is not None}


def _to_plain(value: Any) -> Json:
    if hasattr(value, "tolist"):  # NumPy's, pandas' and PyTorch's scalars and arrays
        return value.tolist()
    if hasattr(value, "model_dump"):  # Pydantic's models
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return dict(value)
    # Ours are left out: inside another value, they would be scored as part of an answer.
    if dataclasses.is_dataclass(value) and not type(value).__module__.startswith(f"{__package__}."):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(f"a value of the type {type(value).__name__} is not JSON")


_ENCODER = json.JSONEncoder(allow_nan=False, separators=(",", ":"), default=_to_plain)
