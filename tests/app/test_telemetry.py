import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.trace import StatusCode

from attestmem import AttestmemError, Denied, InvalidInput, Memory, NotFound, otlp, telemetry
from attestmem.api.operation import OPERATIONS, Operation
from support.servers.serving import served
from support.standin import StandInModels
from support.tracing import caught_telemetry

CAUSES = ("nothing_stored", "below_threshold", "not_permitted", "was_erased")
SUBJECT, TEXT, QUERY = "canary-subject", "The canary-word tariff is 240", "What is the canary-word tariff?"

WORK = f"""
import sys
from attestmem import InvalidInput, Memory
from support.standin import StandInModels

def work():
    with Memory.open(sys.argv[1], models=StandInModels()) as memory:
        memory.remember({TEXT!r}, subject={SUBJECT!r})
        memory.recall({QUERY!r}, subject={SUBJECT!r})
        memory.acting_as("canary-agent").recall({QUERY!r}, subject={SUBJECT!r})
        try:
            memory.remember({TEXT!r}, subject={SUBJECT!r}, **{{"canary-field": 1}})
        except InvalidInput:
            pass
"""


@pytest.fixture
def caught():
    with caught_telemetry() as caught:
        yield caught


@pytest.fixture
def receiver():
    """An OTLP/HTTP endpoint on loopback, which keeps what it is sent by path."""
    received = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received[self.path] = received.get(self.path, b"") + body
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()


def run_python(code, folder, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    script = folder.with_name("script.py")
    script.write_text(WORK + code)
    done = subprocess.run(
        [sys.executable, script, folder, "canary-argument"],
        env={**inherited, "PYTHONPATH": str(Path(__file__).parents[1]), "NO_PROXY": "127.0.0.1", **variables},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_calls_follow_the_genai_conventions(memory, caught):
    record = memory.remember(TEXT, subject=SUBJECT)
    result = memory.recall(QUERY, subject=SUBJECT)
    memory.correct(record.id, TEXT + "0")
    memory.grant("bot", subject=SUBJECT)
    memory.erase(subject=SUBJECT)
    names = ["create_memory", "search_memory", "update_memory", "attestmem.grant", "delete_memory"]
    assert [span.name for span in caught.spans] == names
    assert dict(caught.spans[1].attributes) == {
        "gen_ai.operation.name": "search_memory",
        "gen_ai.provider.name": "attestmem",
        "gen_ai.memory.record.count": 1,
        "attestmem.operation": "recall",
        "attestmem.remote": False,
        "attestmem.outcome": "found",
        "attestmem.receipt": result.receipt,
    }
    assert sum(point.count for point in caught.points("attestmem.operation.duration")) == 5
    assert sum(point.count for point in caught.points("gen_ai.client.operation.duration")) == 4


def test_an_outage_is_an_error_and_an_abstention_is_not(memory, caught, monkeypatch):
    memory.remember(TEXT, subject=SUBJECT)
    memory.recall("Which dog barked?")
    memory.recall("Which cat purred?")
    monkeypatch.setattr(StandInModels, "embed", lambda *_: 1 / 0)
    memory.recall(QUERY)
    assert [span.status.status_code for span in caught.spans[2:]] == [StatusCode.UNSET, StatusCode.ERROR]
    counted = {
        each.attributes["attestmem.outcome"]: each.value for each in caught.points("attestmem.recalls")
    }
    assert counted == {"no_match": 2, "unavailable": 1}


def test_no_operation_lets_an_exception_s_message_or_stack_into_telemetry(memory, caught, monkeypatch):
    def broken(*_):
        raise RuntimeError(TEXT)

    monkeypatch.setattr(Operation, "_run", broken)
    traced = [each for each in OPERATIONS.values() if each.name not in ("acting_as", "acting_for")]
    for operation in traced:
        with pytest.raises(RuntimeError, match="canary"):
            operation.run(memory, None)
    assert [span.attributes["attestmem.operation"] for span in caught.spans] == [each.name for each in traced]
    for span in caught.spans:
        assert span.attributes["error.type"] == "RuntimeError"
        assert (span.status.status_code, span.status.description, span.events) == (StatusCode.ERROR, None, ())
    assert "canary" not in caught.everything()


def test_telemetry_holds_no_text_name_or_true_cause(memory, caught):
    named = {name: f"canary-{name}" for name in ("scope", "key", "ref", "source", "speaker", "thread")}
    record = memory.remember(
        TEXT, subject=SUBJECT, metadata={"canary": "canary"}, mentions=["canary"], **named
    )
    memory.remember_many([{"text": TEXT, "subject": "canary-other", "idempotency_key": "canary"}])
    memory.grant("canary-agent", subject="canary-other", purpose="canary")
    agent = memory.acting_as("canary-agent")
    asked = [agent.recall(QUERY, subject=subject) for subject in (SUBJECT, "canary-nobody")]
    asked.append(agent.recall("Which canary sang loudest today?", subject="canary-other", leads=True))
    memory.recall(QUERY)
    memory.challenge(record.id, reason="canary")
    memory.history(record.id)
    list(memory.records(SUBJECT))
    memory.retention.release(memory.retention.hold(subject=SUBJECT, reason="canary").id)
    memory.erase(subject=SUBJECT)
    asked.append(agent.recall(QUERY, subject=SUBJECT))
    assert {memory.audit.recall(each.receipt).cause for each in asked} == set(CAUSES)
    for error, call in [
        (NotFound, lambda: agent.get("canary")),
        (Denied, lambda: agent.erase(subject=SUBJECT)),
        (InvalidInput, lambda: agent.recall(QUERY, canary="canary")),
    ]:
        with pytest.raises(AttestmemError):
            call()
        assert caught.spans[-1].attributes["error.type"] == error.__name__
    everything = caught.everything()
    assert [word for word in ("canary", record.id, *CAUSES) if word in everything] == []


def test_a_trace_is_continued_by_its_traceparent_alone(memory, caught):
    with telemetry.span("agent", {}) as outer:
        headers = telemetry.trace_headers()
    with telemetry.continued({**headers, "tracestate": "canary=canary", "baggage": "canary=canary"}):
        memory.recall(QUERY)
    assert caught.spans[-1].parent.span_id == outer.get_span_context().span_id
    assert "canary" not in caught.everything()


def test_a_server_s_span_is_a_child_of_its_client_s(memory, caught):
    token = memory.tokens.create("bot").token
    with served(memory) as url, Memory.connect(url, token=token) as remote:
        remote.recall(QUERY)
    server, client = (span for span in caught.spans if span.name == "search_memory")
    assert (server.attributes["attestmem.remote"], client.attributes["attestmem.remote"]) == (False, True)
    assert server.parent.span_id == client.context.span_id


def test_the_standard_variables_export_over_otlp_by_the_time_of_exit(folder, receiver):
    url, received = receiver
    run_python(
        "work()\nfrom opentelemetry import trace\n"
        "assert 'Proxy' in type(trace.get_tracer_provider()).__name__",
        folder,
        OTEL_EXPORTER_OTLP_ENDPOINT=url,
        OTEL_RESOURCE_ATTRIBUTES="deployment.environment.name=ward",
        OTEL_EXPERIMENTAL_RESOURCE_DETECTORS="process",
        OTEL_BSP_SCHEDULE_DELAY="600000",
    )
    (traces,) = ExportTraceServiceRequest.FromString(received["/v1/traces"]).resource_spans
    resource = {each.key: each.value.string_value for each in traces.resource.attributes}
    assert (resource["service.name"], resource["deployment.environment.name"]) == ("attestmem", "ward")
    assert "process.pid" in resource
    names = [span.name for scope in traces.scope_spans for span in scope.spans]
    assert names == ["create_memory", "search_memory", "search_memory", "create_memory"]
    (metrics,) = ExportMetricsServiceRequest.FromString(received["/v1/metrics"]).resource_metrics
    assert {metric.name for scope in metrics.scope_metrics for metric in scope.metrics} == {
        "attestmem.operation.duration",
        "attestmem.recalls",
        "gen_ai.client.operation.duration",
    }
    sent = b"".join(received.values())
    assert [word for word in ("canary", *CAUSES) if word.encode() in sent] == []


def test_without_the_variables_opentelemetry_is_not_even_imported(folder):
    run_python("work()\nassert not [name for name in sys.modules if 'opentelemetry' in name]", folder)


def test_a_host_s_provider_is_used_and_kept(folder, receiver):
    url, received = receiver
    code = """
import json
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

exporter, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
with trace.get_tracer("host").start_as_current_span("turn") as turn:
    work()
assert trace.get_tracer_provider() is provider
print(json.dumps([span.name for span in exporter.get_finished_spans() if span.parent == turn.context]))
"""
    done = run_python(code, folder, OTEL_EXPORTER_OTLP_ENDPOINT=url)
    assert json.loads(done.stdout) == ["create_memory", "search_memory", "search_memory", "create_memory"]
    assert list(received) == ["/v1/metrics"]


@pytest.mark.parametrize(
    ("variables", "on", "warning"),
    [
        ({"SDK_DISABLED": "TRUE"}, [False, False], ""),
        ({"TRACES_EXPORTER": "none"}, [False, True], ""),
        ({"METRICS_EXPORTER": "none", "TRACES_EXPORTER": "otlp"}, [True, False], ""),
        ({"EXPORTER_OTLP_PROTOCOL": "pigeon"}, [False, False], "must be http/protobuf or grpc"),
    ],
)
def test_a_signal_can_be_switched_off_and_a_wrong_setting_breaks_no_call(
    memory, receiver, monkeypatch, caplog, variables, on, warning
):
    monkeypatch.setattr(otlp, "_started", None)
    for name, value in {"EXPORTER_OTLP_ENDPOINT": receiver[0], **variables}.items():
        monkeypatch.setenv(f"OTEL_{name}", value)
    try:
        assert memory.recall(QUERY).outcome == "no_match"
        otlp.flush()
        assert [path in receiver[1] for path in ("/v1/traces", "/v1/metrics")] == on
        assert warning in caplog.text
    finally:
        for provider in filter(None, otlp.providers()):
            provider.shutdown()
