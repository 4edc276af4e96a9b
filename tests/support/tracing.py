"""Catching the telemetry of this process, without touching OpenTelemetry's global providers."""

from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from attestmem import otlp


@dataclass
class Caught:
    exporter: InMemorySpanExporter
    reader: InMemoryMetricReader

    @property
    def spans(self):
        return self.exporter.get_finished_spans()

    def points(self, name):
        (resource,) = self.reader.get_metrics_data().resource_metrics
        metrics = (metric for scope in resource.scope_metrics for metric in scope.metrics)
        return [point for metric in metrics if metric.name == name for point in metric.data.data_points]

    def everything(self):
        return "".join(span.to_json() for span in self.spans) + self.reader.get_metrics_data().to_json()


@contextmanager
def caught_telemetry():
    caught = Caught(InMemorySpanExporter(), InMemoryMetricReader())
    tracing = TracerProvider(shutdown_on_exit=False)
    tracing.add_span_processor(SimpleSpanProcessor(caught.exporter))
    metrics = MeterProvider([caught.reader], shutdown_on_exit=False)
    with mock.patch.object(otlp, "_started", otlp.Providers(tracing, metrics)):
        yield caught
