import dataclasses
import json

import pytest

from google_interactions import AuditError, Client, RequestError, hookimpl
from google_interactions_cost import price

HEADER = "x-vertex-ai-llm-shared-request-type"
pytestmark = pytest.mark.parametrize("dialect", ["google_interactions", "google_genai"])


def vertex(client, gemini):
    return client.with_options(base_url=f"{gemini.url}/v1beta1/projects/p/locations/global")


def test_deferred_is_refused(client, dialect):
    with pytest.raises(RequestError, match=r"deferred.*store"):
        client.model("m", dialect=dialect).generate("Hi", service_tier="deferred")


@pytest.mark.parametrize(("tier", "header"), [("flex",) * 2, ("priority",) * 2, ("standard", None)])
def test_on_vertex_the_tier_is_a_header(client, gemini, dialect, tier, header):
    gemini.default = "Hello"
    for each in (vertex(client, gemini), client):
        each.model("m", dialect=dialect).generate("Hi", service_tier=tier)
    on_vertex, elsewhere = gemini.requests
    assert on_vertex.headers.get(HEADER) == header and tier not in on_vertex.json.values()
    assert HEADER not in elsewhere.headers and tier in elsewhere.json.values()


def test_the_hash_tells_vertex_tiers_apart(client, gemini, dialect):
    model = vertex(client, gemini).model("m", dialect=dialect)
    wires = [model.prepare("Hi", service_tier=tier) for tier in (None, "flex", "priority")]
    assert len({json.dumps(json.loads(wire.body)) for wire in wires}) == 1
    assert len({wire.definition_hash for wire in wires}) == 3


def test_the_audit_notices_a_lost_header(gemini, dialect):
    import google_interactions_audit
    import google_interactions_genai

    seen = []

    class Witness:
        @hookimpl
        def audit_request(self, request, wire):
            seen.append((request, dataclasses.replace(wire, headers={})))

    model = vertex(Client(plugins=[Witness()]), gemini).model("m", dialect=dialect)
    model.prepare("Hi", service_tier="flex")
    with pytest.raises(AuditError, match="tier"):
        for plugin in (google_interactions_audit, google_interactions_genai):
            plugin.audit_request(*seen[0])


@pytest.mark.parametrize("stream", [False, True])
def test_flex_on_vertex_is_half_the_price(client, gemini, dialect, stream):
    gemini.default = "Hello"
    model = vertex(client, gemini).model("gemini-3.6-flash", dialect=dialect)
    flex, standard = (model.generate("Hi", service_tier=t, stream=stream) for t in ("flex", None))
    assert price(flex) * 2 == price(standard) > 0
