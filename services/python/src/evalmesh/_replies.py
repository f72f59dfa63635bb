"""What a handler may return or raise, and the responses that those become."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias

from ._json import Json, present, to_json

Classification: TypeAlias = Literal["public", "sensitive", "secret", "gold"]
Response: TypeAlias = dict[str, Json]


@dataclass(frozen=True, kw_only=True)
class Usage:
    """Leave out what was not measured. A 0 is taken for a measurement."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    cost: float | None = None
    currency: str = "USD"
    cost_reported_by_provider: bool | None = None
    details: Json = None


@dataclass(frozen=True)
class Reply:
    """A handler's value, with more to say about the call."""

    value: Json
    _: KW_ONLY
    usage: Usage | None = None
    duration_ms: float | None = None
    """The latency. Default: the time from the handler's start to its return."""
    trace: Json = None
    """For executors only."""
    classification: Classification | None = None
    """For executors only. Raises the declared classification for this reply."""


@dataclass(frozen=True)
class Score:
    """A metric's value, with anything that explains it."""

    value: Json
    evidence: Json = None


@dataclass(frozen=True)
class NoScore:
    """Stands for a value that an evaluator cannot give. `reason` is a short code, such as "not-text"."""

    reason: str
    kind: Literal["missing", "invalid", "not-applicable"] = "invalid"
    evidence: Json = None


class Failure(Exception):
    """Raise it for a call that gave no usable answer. It is counted as failed, and never as a low score."""

    def __init__(
        self,
        code: str,
        message: str | None = None,
        *,
        retry_after_ms: float | None = None,
        usage: Usage | None = None,
    ) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.retry_after_ms = retry_after_ms
        self.usage = usage


class UnsendableReply(Failure):
    """The handler's own mistake, which its author needs to see."""


def failed(failure: Failure) -> Response:
    wait = failure.retry_after_ms
    fields = present(
        code=str(failure.code),
        message=None if failure.message is None else str(failure.message),
        retryAfterMs=None if wait is None else round(min(max(float(wait), 0), 2**32 - 1)),
    )
    return present(failure=fields, usage=_usage(failure.usage))


def to_response(returned: object, encode: Callable[[Reply], Response]) -> Response:
    """Copies the reply, so nothing that the handler changes later is sent. Raises a `Failure`."""
    if returned is None:
        raise UnsendableReply("invalid-reply", "the handler returned None; return its answer")
    reply = returned if isinstance(returned, Reply) else Reply(returned)
    if isinstance(reply.value, Failure):
        reply.value.usage = reply.value.usage or reply.usage
        raise reply.value
    try:
        return encode(reply) | present(usage=_usage(reply.usage), durationMs=reply.duration_ms)
    except UnsendableReply as error:
        error.usage = reply.usage  # The call was still paid for.
        raise


def encode_output(reply: Reply) -> Response:
    return present(
        outputJson=_text(reply.value, "output"),
        traceJson=_optional_text(reply.trace, "trace"),
        classification=reply.classification,
    )


def encode_verdict(reply: Reply) -> Response:
    return {"output": reply.value if isinstance(reply.value, str) else _text(reply.value, "verdict")}


def encode_results(metric_ids: Sequence[str], reply: Reply) -> Response:
    values = reply.value
    if not isinstance(values, Mapping):
        if len(metric_ids) != 1:
            message = "return a dict with a value for each metric, or declare exactly one in `metrics`"
            raise UnsendableReply("invalid-reply", message)
        values = {metric_ids[0]: values}
    if metric_ids and set(values) != set(metric_ids):
        message = f"the metrics are {list(metric_ids)}, but the handler returned {list(values)}"
        raise UnsendableReply("invalid-reply", message)
    return {"results": [{"metricId": str(name), **_result(name, value)} for name, value in values.items()]}


def _result(name: str, result: object) -> Response:
    result = result if isinstance(result, Score | NoScore) else Score(result)
    evidence = _optional_text(result.evidence, f"evidence of {name}")
    if isinstance(result, NoScore):
        return present(resultKind=result.kind, reasonCode=result.reason, evidenceJson=evidence)
    return present(valueJson=_text(result.value, f"value of {name}"), evidenceJson=evidence)


def _usage(usage: Usage | None) -> Response | None:
    if usage is None:
        return None
    cost = present(
        amount=usage.cost, currency=usage.currency, reportedByProvider=usage.cost_reported_by_provider
    )
    return present(
        inputTokens=usage.input_tokens,
        outputTokens=usage.output_tokens,
        totalTokens=usage.total_tokens,
        providerCost=None if usage.cost is None else cost,
        detailsJson=_optional_text(usage.details, "details of the usage"),
    )


def _optional_text(value: object, what: str) -> str | None:
    return None if value is None else _text(value, what)


def _text(value: object, what: str) -> str:
    try:
        return to_json(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise UnsendableReply("output-not-json", f"the {what} cannot be sent: {error}") from None
