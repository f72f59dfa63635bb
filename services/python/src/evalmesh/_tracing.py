"""Puts a handler's own spans into its call's trace."""

import sys


def join_trace(traceparent: str | None) -> None:
    """Lasts until the current task ends. A program that has not imported OpenTelemetry loads none of it."""
    if traceparent is None or "opentelemetry.trace" not in sys.modules:
        return
    from opentelemetry import context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    context.attach(TraceContextTextMapPropagator().extract({"traceparent": traceparent}))
