"""OpenTelemetry spans and metrics. They outlive an erasure, so they hold only codes, counts and receipts.

A host application's providers are used where it has set any. Otherwise the standard variables switch on
private ones, and with neither, nothing of OpenTelemetry is imported.
"""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from attestmem import otlp

if TYPE_CHECKING:
    from opentelemetry.metrics import Counter, Histogram, MeterProvider, _Gauge
    from opentelemetry.trace import Span, Tracer, TracerProvider

Attributes = dict[str, str | int | bool]

_GEN_AI = {
    "recall": "search_memory",
    "remember": "create_memory",
    "remember_many": "create_memory",
    "import_rows": "create_memory",
    "correct": "update_memory",
    "erase": "delete_memory",
}
_COUNTS: dict[str, Callable[[Any], int]] = {
    "recall": lambda result: len(getattr(result, "evidence", ())),
    "remember": lambda _: 1,
    "remember_many": len,
    "import_rows": lambda counts: counts.written,
    "correct": lambda _: 1,
    "get": lambda _: 1,
    "history": len,
    "fact": len,
    "records": lambda page: len(page.records),
}
_SECONDS = [0.0025 * 2**power for power in range(16)]


class _Instruments(NamedTuple):
    duration: "Histogram"
    gen_ai_duration: "Histogram"
    recalls: "Counter"
    attention: "_Gauge"


@cache
def _version() -> str:
    from importlib.metadata import version

    return version("attestmem")


@lru_cache(maxsize=4)
def _tracer_of(provider: "TracerProvider") -> "Tracer":
    return provider.get_tracer("attestmem", _version())


@lru_cache(maxsize=4)
def _instruments_of(provider: "MeterProvider") -> _Instruments:
    meter = provider.get_meter("attestmem", _version())

    def seconds(name: str, description: str) -> "Histogram":
        return meter.create_histogram(name, "s", description, explicit_bucket_boundaries_advisory=_SECONDS)

    return _Instruments(
        seconds("attestmem.operation.duration", "How long a call took."),
        seconds("gen_ai.client.operation.duration", "GenAI operation duration."),
        meter.create_counter("attestmem.recalls", "{recall}", "Recalls, by outcome."),
        meter.create_gauge("attestmem.attention", "{item}", "What needs someone to act, by kind."),
    )


def _hosts(module: str, getter: str) -> Any:
    """The provider that the application has set. It cannot have set one without importing the API."""
    get = getattr(sys.modules.get(module), getter, None)
    provider = get and get()
    return None if type(provider).__name__.lstrip("_").startswith("Proxy") else provider


def _tracer() -> "Tracer | None":
    provider = _hosts("opentelemetry.trace", "get_tracer_provider") or otlp.providers().tracing
    return _tracer_of(provider) if provider else None


def _instruments() -> _Instruments | None:
    provider = _hosts("opentelemetry.metrics", "get_meter_provider") or otlp.providers().metrics
    return _instruments_of(provider) if provider else None


def attention_gauge() -> "_Gauge | None":
    """None if no metrics are taken."""
    return instruments.attention if (instruments := _instruments()) else None


def fail(current: "Span", error_type: str) -> None:
    from opentelemetry.trace import StatusCode

    current.set_attribute("error.type", error_type)
    current.set_status(StatusCode.ERROR)


@contextmanager
def span(name: str, attributes: Attributes, kind: str = "INTERNAL") -> Iterator["Span | None"]:
    """A span that keeps only the class of an exception, since a message or a stack may quote text."""
    if (tracer := _tracer()) is None:
        yield None
        return
    from opentelemetry.trace import SpanKind

    with tracer.start_as_current_span(
        name,
        kind=SpanKind[kind],
        attributes=attributes,
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        try:
            yield current
        except Exception as error:
            fail(current, type(error).__name__)
            raise


@contextmanager
def observed(operation: str, *, remote: bool = False) -> Iterator[Callable[[Any], None]]:
    """Trace and time one call. Pass its result to the function that this gives."""
    instruments = _instruments()
    if instruments is None and _tracer() is None:
        yield lambda _: None
        return
    labels: Attributes = {"attestmem.operation": operation, "attestmem.remote": remote}
    if convention := _GEN_AI.get(operation):
        labels |= {"gen_ai.operation.name": convention, "gen_ai.provider.name": "attestmem"}

    def returned(result: Any) -> None:
        details: Attributes = {}
        if operation in _COUNTS:
            details["gen_ai.memory.record.count"] = _COUNTS[operation](result)
        if operation == "recall":
            labels["attestmem.outcome"] = details["attestmem.outcome"] = result.outcome
            details["attestmem.receipt"] = result.receipt
            if result.outcome == "unavailable":
                labels["error.type"] = "unavailable"
                if current:
                    fail(current, "unavailable")
        if current:
            current.set_attributes(details)

    began = time.perf_counter()
    with span(convention or f"attestmem.{operation}", labels, "CLIENT" if remote else "INTERNAL") as current:
        try:
            yield returned
        except BaseException as error:
            labels["error.type"] = type(error).__name__
            raise
        finally:
            if instruments:
                taken = time.perf_counter() - began
                instruments.duration.record(taken, labels)
                if convention:
                    instruments.gen_ai_duration.record(taken, labels)
                if "attestmem.outcome" in labels:
                    instruments.recalls.add(1, labels)


def trace_headers() -> dict[str, str]:
    """What lets a server continue the current trace. Baggage and `tracestate` are free text, and stay out."""
    if _tracer() is None:
        return {}
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    headers: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(headers)
    return {name: value for name, value in headers.items() if name == "traceparent"}


@contextmanager
def continued(headers: Mapping[str, Any]) -> Iterator[None]:
    """Make the spans inside children of the caller's, if it sent a `traceparent`."""
    parent = headers.get("traceparent")
    if not isinstance(parent, str) or _tracer() is None:
        yield
        return
    from opentelemetry import context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    token = context.attach(TraceContextTextMapPropagator().extract({"traceparent": parent}))
    try:
        yield
    finally:
        context.detach(token)
