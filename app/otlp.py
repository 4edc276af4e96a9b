"""OTLP export, as the standard OTEL_ variables ask for it. These providers are never made the global ones."""

import logging
import os
import threading
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider

logger = logging.getLogger(__name__)

_PACKAGES = {"http/protobuf": "http", "grpc": "grpc"}


class Providers(NamedTuple):
    tracing: "TracerProvider | None"
    metrics: "MeterProvider | None"


_starting = threading.Lock()
_started: Providers | None = None


def _setting(*names: str) -> str:
    return next(filter(None, (os.environ.get(f"OTEL_{name}", "").strip().lower() for name in names)), "")


def _wanted(signal: str) -> bool:
    if _setting("SDK_DISABLED") == "true":
        return False
    if exporters := _setting(f"{signal}_EXPORTER"):
        return "otlp" in map(str.strip, exporters.split(","))
    return bool(_setting(f"EXPORTER_OTLP_{signal}_ENDPOINT", "EXPORTER_OTLP_ENDPOINT"))


def _exporter(signal: str, module: str, name: str) -> Any:
    protocol = _setting(f"EXPORTER_OTLP_{signal}_PROTOCOL", "EXPORTER_OTLP_PROTOCOL") or "http/protobuf"
    if protocol not in _PACKAGES:
        raise ValueError("the OTLP protocol must be http/protobuf or grpc")
    try:
        exporters = import_module(f"opentelemetry.exporter.otlp.proto.{_PACKAGES[protocol]}.{module}")
    except ImportError:
        raise ValueError(f"install opentelemetry-exporter-otlp-proto-{_PACKAGES[protocol]}") from None
    return getattr(exporters, name)()


def _resource() -> "Resource":
    from opentelemetry.sdk.resources import Resource

    # The `process` detector adds the command line, which may hold a record's text or a query.
    found = {
        name: value
        for name, value in Resource.create().attributes.items()
        if name not in ("process.command_line", "process.command_args")
    }
    if str(found.get("service.name", "unknown_service")).startswith("unknown_service"):
        found["service.name"] = "attestmem"
    return Resource(found)


def _tracing() -> "TracerProvider":
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    processor = BatchSpanProcessor(_exporter("TRACES", "trace_exporter", "OTLPSpanExporter"))
    provider = TracerProvider(resource=_resource())
    provider.add_span_processor(processor)
    return provider


def _metrics() -> "MeterProvider":
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

    reader = PeriodicExportingMetricReader(_exporter("METRICS", "metric_exporter", "OTLPMetricExporter"))
    return MeterProvider([reader], resource=_resource())


def _start(signal: str) -> Any:
    try:
        return {"TRACES": _tracing, "METRICS": _metrics}[signal]() if _wanted(signal) else None
    except Exception as error:
        # Memory goes on without its telemetry.
        logger.warning("No %s are exported: %s", signal.lower(), error)
        return None


def providers() -> Providers:
    """Started at the first call. Each sends what it still holds when the interpreter exits."""
    global _started
    if _started is None:
        with _starting:
            _started = _started or Providers(_start("TRACES"), _start("METRICS"))
    return _started


def flush() -> None:
    """Send everything now, for a process that a signal is about to end without running its exit hooks."""
    if _started and _started.tracing:
        _started.tracing.force_flush()
    if _started and _started.metrics:
        _started.metrics.force_flush()
