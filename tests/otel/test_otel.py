import asyncio
import json
import subprocess
import sys
import textwrap
import time
from types import SimpleNamespace

import pytest
import responses
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.semconv._incubating.metrics import gen_ai_metrics
from opentelemetry.trace import SpanKind, StatusCode

from google_interactions import (
    APIError,
    Client,
    Function,
    Media,
    OutputError,
    PluginError,
    RequestError,
    ToolError,
    hookimpl,
)
from google_interactions_embeddings import embed
from google_interactions_otel import Telemetry
from google_interactions_testing import Call, Fail, Say

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
USAGE = {
    "total_input_tokens": 100,
    "total_cached_tokens": 40,
    "total_output_tokens": 7,
    "total_thought_tokens": 3,
}


@pytest.fixture
def otel(gemini, monkeypatch):
    monkeypatch.delenv(CAPTURE, raising=False)
    exporter, reader, traces = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
    traces.add_span_processor(SimpleSpanProcessor(exporter))
    meters = MeterProvider([reader])

    def model(*others, capture_content=None, **options):
        telemetry = Telemetry(
            tracer_provider=traces, meter_provider=meters, capture_content=capture_content
        )
        return Client(plugins=[*others, telemetry], **options).model("gemini-3.6-flash")

    def points(name):
        [scope] = reader.get_metrics_data().resource_metrics[0].scope_metrics
        return [p for each in scope.metrics if each.name == name for p in each.data.data_points]

    tracer = traces.get_tracer("app")
    return SimpleNamespace(
        model=model, spans=exporter.get_finished_spans, points=points, tracer=tracer
    )


def test_a_call_is_one_client_span_with_its_tokens(gemini, otel, stream):
    gemini.script(Say("Blue.", usage=USAGE))
    otel.model().generate("Sky?", temperature=0.0, max_output_tokens=50, stream=stream)
    [span] = otel.spans()
    assert (span.name, span.kind) == ("generate_content gemini-3.6-flash", SpanKind.CLIENT)
    assert dict(span.attributes) == {
        "gen_ai.operation.name": "generate_content",
        "gen_ai.provider.name": "gcp.gen_ai",
        "gen_ai.request.model": "gemini-3.6-flash",
        "gen_ai.request.temperature": 0.0,
        "gen_ai.request.max_tokens": 50,
        **({"gen_ai.request.stream": True} if stream else {}),
        "gen_ai.response.model": "gemini-3.6-flash",
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 10,
        "gen_ai.usage.cache_read.input_tokens": 40,
        "gen_ai.usage.reasoning.output_tokens": 3,
        "server.address": "127.0.0.1",
        "server.port": int(gemini.url.rpartition(":")[2]),
    }
    tokens = otel.points("gen_ai.client.token.usage")
    assert {p.attributes["gen_ai.token.type"]: p.sum for p in tokens} == {
        "input": 100,
        "output": 10,
    }
    assert [point.count for point in otel.points("gen_ai.client.operation.duration")] == [1]


@pytest.mark.parametrize(
    ("host", "provider"),
    [
        ("generativelanguage.googleapis.com", "gcp.gemini"),
        ("us-central1-aiplatform.googleapis.com", "gcp.vertex_ai"),
    ],
)
@responses.activate
def test_the_host_names_the_provider(otel, host, provider):
    responses.post(f"https://{host}/v1beta/interactions", json={"status": "completed"})
    otel.model(base_url=f"https://{host}").generate("Hello")
    [span] = otel.spans()
    assert span.attributes["gen_ai.provider.name"] == provider
    assert span.attributes["server.port"] == 443


def test_a_retry_is_a_span_that_links_to_the_failed_one(gemini, otel):
    gemini.script(Fail(503, retry_after=0), "Fine.")
    otel.model().generate("Hello")
    failed, retry = otel.spans()
    assert failed.status.status_code is StatusCode.ERROR
    assert failed.attributes["error.type"] == "ServerError"
    assert retry.attributes["http.request.resend_count"] == 1
    assert [link.context for link in retry.links] == [failed.context]
    durations = otel.points("gen_ai.client.operation.duration")
    assert {point.attributes.get("error.type") for point in durations} == {"ServerError", None}


def test_a_streams_span_lasts_until_it_is_closed(gemini, otel):
    gemini.script(Say("One two three", pace=5))
    with otel.model().stream("Count") as stream:
        next(stream)
        assert not otel.spans()
    assert [span.attributes["error.type"] for span in otel.spans()] == ["ClosedError"]


def test_an_abandoned_streams_tokens_are_marked_as_an_estimate(gemini, otel):
    gemini.script(Say("One two three", pace=5))
    with otel.model().stream("Count") as stream:
        next(stream)
    [span], tokens = otel.spans(), otel.points("gen_ai.client.token.usage")
    assert span.attributes["gen_ai.usage.output_tokens"] > 0
    marks = [each.attributes["google_interactions.usage.estimated"] for each in (span, *tokens)]
    assert marks == [True] * 3


def test_an_embedding_is_an_operation_of_its_own(otel):
    embed(otel.model(capture_content=True).client, ["Hello"], model="gemini-embedding-2")
    [span] = otel.spans()
    assert span.name == "embeddings gemini-embedding-2"
    assert span.attributes["gen_ai.usage.input_tokens"] > 0


def test_every_name_is_in_the_conventions_and_the_buckets_hold_the_longest_call(gemini, otel):
    model = otel.model(capture_content=True)
    tell_secrets(gemini, model)
    known = {value for name, value in vars(gen_ai_attributes).items() if name.startswith("GEN_AI")}
    used = {name for span in otel.spans() for name in span.attributes if name.startswith("gen_ai")}
    assert len(used) > 10
    assert used <= known
    assert otel.points(gen_ai_metrics.GEN_AI_CLIENT_TOKEN_USAGE)
    durations = otel.points(gen_ai_metrics.GEN_AI_CLIENT_OPERATION_DURATION)
    assert durations[0].explicit_bounds[-1] > model.client.timeout


def test_a_refused_reply_still_counts_its_tokens(gemini, otel):
    gemini.script(Say("Not JSON", usage=USAGE))
    with pytest.raises(OutputError):
        otel.model().generate("Hello", output={"type": "object"})
    [span] = otel.spans()
    assert span.attributes["error.type"] == "OutputError"
    assert span.attributes["gen_ai.usage.input_tokens"] == 100


@pytest.mark.parametrize("asynchronous", [False, True])
def test_rounds_and_tools_nest_under_the_callers_span(gemini, otel, asynchronous):
    def look():
        with otel.tracer.start_as_current_span("query"):
            return "seen"

    gemini.script(Say(calls=[Call("look", id="a"), Call("look", id="b")]), "Done.")
    model, options = otel.model(), {"tools": [Function("look", handler=look)], "parallel": True}
    with otel.tracer.start_as_current_span("request"):
        asyncio.run(model.arun("Go", **options)) if asynchronous else model.run("Go", **options)
    names = {span.context.span_id: span.name for span in otel.spans()}
    assert sorted((span.name, names[span.parent.span_id]) for span in otel.spans()[:-1]) == [
        *[("execute_tool look", "request")] * 2,
        *[("generate_content gemini-3.6-flash", "request")] * 2,
        *[("query", "execute_tool look")] * 2,
    ]
    assert {span.attributes.get("gen_ai.tool.call.id") for span in otel.spans()} == {"a", "b", None}


def test_other_plugins_neither_add_to_a_span_nor_leave_it_open(gemini, otel):
    class Meddler:
        @hookimpl
        def exchange_starting(self):
            self.done_waiting = time.time_ns()

        @hookimpl
        def exchange_finished(self):
            raise RuntimeError("broken")

    gemini.script("Fine.")
    meddler = Meddler()
    otel.model(meddler).generate("Hello")
    [span] = otel.spans()
    assert span.start_time >= meddler.done_waiting


def tell_secrets(gemini, model):
    def look(word):
        raise ToolError(f"No {word}")

    call = Call("look", {"word": "secret argument"}, id="a")
    gemini.script(Say("secret answer", thoughts=["secret thought"], calls=[call]))
    gemini.script(Fail(400, "secret echo"))
    with pytest.raises(APIError):
        model.run(
            ["secret prompt", Media.from_uri("https://example.com/a.png?token=signed")],
            system_instruction="secret instruction",
            tools=[Function("look", parameters={"properties": {"word": {}}}, handler=look)],
        )


@pytest.mark.parametrize(("variable", "capture"), [("", None), ("false", None), ("true", False)])
def test_no_content_is_recorded_unless_it_is_asked_for(
    gemini, otel, monkeypatch, variable, capture
):
    monkeypatch.setenv(CAPTURE, variable)
    tell_secrets(gemini, otel.model(capture_content=capture))
    errors = [span.attributes.get("error.type") for span in otel.spans()]
    assert errors == [None, "ToolError", "APIError"]
    assert not any("secret" in span.to_json() for span in otel.spans())


@pytest.mark.parametrize(("variable", "capture"), [("SPAN_ONLY", None), ("", True)])
def test_content_is_recorded_on_request(gemini, otel, monkeypatch, variable, capture):
    monkeypatch.setenv(CAPTURE, variable)
    tell_secrets(gemini, otel.model(capture_content=capture))
    first, tool, second = otel.spans()
    assert json.loads(first.attributes["gen_ai.input.messages"]) == [
        {
            "role": "user",
            "parts": [
                {"type": "text", "content": "secret prompt"},
                {"type": "media", "modality": "image", "mime_type": "image/png"},
            ],
        }
    ]
    [answer] = json.loads(first.attributes["gen_ai.output.messages"])
    assert [part["type"] for part in answer["parts"]] == ["reasoning", "text", "tool_call"]
    assert "secret instruction" in first.attributes["gen_ai.system_instructions"]
    assert json.loads(tool.attributes["gen_ai.tool.call.arguments"]) == {"word": "secret argument"}
    assert "No secret argument" in second.attributes["gen_ai.input.messages"]
    assert "secret echo" in second.status.description


def test_mistakes_are_named(monkeypatch):
    with pytest.raises(RequestError, match="capture_content"):
        Telemetry(capture_content="false")
    monkeypatch.setitem(sys.modules, "opentelemetry.trace", None)
    with pytest.raises(PluginError, match=r"\[otel\]"):
        Telemetry()


def test_the_entry_point_sleeps_until_a_provider_is_set_and_yields_to_an_instance(gemini):
    gemini.default = lambda request: "Done." if b"seen" in request.body else Call("look")
    program = """
        import sys
        from google_interactions import Client, Function

        def run(client):
            client.model("flash").run("Go", tools=[Function("look", handler=lambda: "seen")])

        early = Client()
        run(early)
        print([name for name in sys.modules if name.startswith("opentelemetry")])

        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider, export
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        from google_interactions_otel import Telemetry

        def provider(exporter):
            made = TracerProvider()
            made.add_span_processor(export.SimpleSpanProcessor(exporter))
            return made

        run(early)
        shared, own = InMemorySpanExporter(), InMemorySpanExporter()
        trace.set_tracer_provider(provider(shared))
        for client in (
            early,
            Client(plugins=[Telemetry()]),
            Client(plugins=[Telemetry(tracer_provider=provider(own))]),
            Client(block=["otel"]),
        ):
            run(client)
            print(len(shared.get_finished_spans()), len(own.get_finished_spans()))
    """
    output = subprocess.check_output([sys.executable, "-c", textwrap.dedent(program)], text=True)
    assert output.splitlines() == ["[]", "3 0", "6 0", "6 3", "6 3"]
