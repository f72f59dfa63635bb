"""The decorators, which make a function a service."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal

from ._calls import CallT, EvaluateCall, ExecuteCall, JudgeCall
from ._description import Bindings, Description, Metrics, Options
from ._replies import Reply, Response, encode_output, encode_results, encode_verdict

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Service(Generic[CallT]):
    """A function with its description, ready for `serve`. Calling it calls the function."""

    kind: Literal["executor", "evaluator", "judge"]
    method: str
    call_type: type[CallT]
    encode: Callable[[Reply], Response]
    description: Description
    handler: Callable[[CallT], object]

    def __call__(self, call: CallT) -> Any:
        return self.handler(call)


def executor(
    registry_id: str, *, version: str, **options: Unpack[Options]
) -> Callable[[Callable[[ExecuteCall], object]], Service[ExecuteCall]]:
    """The system under test. The function returns the output for `call.input`."""
    description = Description(registry_id, version, options)
    return partial(Service, "executor", "Execute", ExecuteCall, encode_output, description)


def evaluator(
    registry_id: str,
    *,
    version: str,
    metrics: Metrics | None = None,
    bindings: Bindings | None = None,
    **options: Unpack[Options],
) -> Callable[[Callable[[EvaluateCall], object]], Service[EvaluateCall]]:
    """Scores a trial. The function returns the value of its one metric, or a dict with a value for each.

    `bindings` are what it is shown. Default: `["output", "expected"]`. A dict names parts of those
    sources by JSON pointer, as in `{"city": "output/address/city"}`.
    """
    description = Description(registry_id, version, options, metrics, bindings)
    encode = partial(encode_results, list(metrics or ()))
    return partial(Service, "evaluator", "Evaluate", EvaluateCall, encode, description)


def judge(
    registry_id: str, *, version: str, **options: Unpack[Options]
) -> Callable[[Callable[[JudgeCall], object]], Service[JudgeCall]]:
    """Relays `call.system` and `call.prompt` to a model. The function returns the model's text."""
    description = Description(registry_id, version, options)
    return partial(Service, "judge", "Invoke", JudgeCall, encode_verdict, description)
