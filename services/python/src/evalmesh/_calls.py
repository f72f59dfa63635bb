"""What a handler is given. The fields have defaults, so that a test can make a call of its own."""

import json
import threading
import time
from dataclasses import dataclass, field, fields
from typing import TypeVar

from ._json import Json, to_camel_case


@dataclass(kw_only=True)
class Call:
    config: Json = field(default_factory=dict)
    """From the contract."""
    idempotency_key: str = ""
    """The same when a call is repeated after a crash, and different for a retry."""
    attempt_number: int = 1
    traceparent: str | None = None
    deadline: float | None = None
    """On the clock of `time.monotonic`."""
    cancelled: threading.Event = field(default_factory=threading.Event, repr=False)
    """Set once nobody waits for the answer. A plain function should then return."""

    @property
    def seconds_left(self) -> float | None:
        """Until the deadline, if there is one. Pass it on as the timeout of whatever you wait for."""
        return None if self.deadline is None else max(0.0, self.deadline - time.monotonic())


@dataclass(kw_only=True)
class ExecuteCall(Call):
    input: Json
    sample_id: str = ""
    variant_id: str = ""
    trial_index: int = 0
    trial_seed: str | None = None
    artifact: Json = None
    execution_context: Json = None
    runtime_context: Json = None
    controls: Json = None
    run_id: str = ""

    @property
    def seed(self) -> int | None:
        """`trial_seed` as a number below 2**31, which every random generator and model API takes."""
        return None if self.trial_seed is None else int(self.trial_seed[-8:], 16) >> 1


@dataclass(kw_only=True)
class EvaluateCall(Call):
    bindings: dict[str, Json]
    parameters: Json = None
    sample_id: str = ""
    variant_id: str = ""
    trial_index: int = 0

    @property
    def input(self) -> Json:
        return self._bound("input")

    @property
    def output(self) -> Json:
        return self._bound("output")

    @property
    def expected(self) -> Json:
        return self._bound("expected")

    def _bound(self, name: str) -> Json:
        if name not in self.bindings:
            raise AttributeError(f'the call has no "{name}"; add it to the bindings of the evaluator')
        return self.bindings[name]


@dataclass(kw_only=True)
class JudgeCall(Call):
    prompt: str
    system: str = ""
    model: str = ""
    effort: str | None = None
    metric_ids: list[str] = field(default_factory=list)


CallT = TypeVar("CallT", bound=Call)


def to_call(call_type: type[CallT], request: dict[str, Json]) -> CallT:
    """Raises TypeError or ValueError if a field is missing, or one named *Json is not JSON text."""
    values = {}
    for name, key, json_key in _KEYS[call_type]:
        if request.get(json_key):
            values[name] = json.loads(request[json_key])
        elif key in request:
            values[name] = request[key]
    return call_type(**values)


def _keys_of(call_type: type[Call]) -> list[tuple[str, str, str]]:
    names = [each.name for each in fields(call_type) if each.name not in ("deadline", "cancelled")]
    return [(name, to_camel_case(name), f"{to_camel_case(name)}Json") for name in names]


_KEYS = {call_type: _keys_of(call_type) for call_type in Call.__subclasses__()}
