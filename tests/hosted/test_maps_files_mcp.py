"""Maps, file search and hosted MCP: their declarations, their uses and their sources."""

import json

import pytest

import google_interactions as gi
from generate_content import chunk, events, last, whole
from google_interactions import Citation, HostedUse
from google_interactions_file_search import file_search
from google_interactions_maps import google_maps
from google_interactions_testing import Say

STORE = "fileSearchStores/docs"
PLACE = {"maps": {"placeId": "places/p1", "title": "Cafe", "uri": "https://maps.example/1"}}
FOUND = [{"places": [{"place_id": "p1", "name": "Cafe", "url": "https://maps.example/1"}]}]


def declared(model, tool):
    return json.loads(model.prepare("Hi", tools=[tool]).body)["tools"][0]


def cited(text, *notes):
    block = {"type": "text", "text": text, "annotations": list(notes)}
    return {"type": "model_output", "content": [block]}


def supported(*chunks, **more):
    support = {"segment": {"endIndex": 4}, "groundingChunkIndices": list(range(len(chunks)))}
    return {"groundingChunks": chunks, "groundingSupports": [support], **more}


def test_maps_declarations(model, genai):
    assert declared(model, "google_maps") == {"type": "google_maps"}
    assert declared(genai, "google_maps") == {"googleMaps": {}}
    near = google_maps(latitude=0, longitude=10.7)
    assert declared(model, near) == {"type": "google_maps", "latitude": 0, "longitude": 10.7}
    with pytest.raises(gi.CapabilityError):
        declared(genai, near)


@pytest.mark.parametrize("position", [(1, None), (91, 0), (0, float("nan")), ("1", 2), (True, 2)])
def test_a_bad_position_is_refused(position):
    with pytest.raises(gi.RequestError, match="must be a number"):
        google_maps(latitude=position[0], longitude=position[1])


def test_file_search_declarations(model, genai):
    tool = file_search(["docs"], top_k=3)
    assert declared(model, tool) == {
        "type": "file_search",
        "file_search_store_names": [STORE],
        "top_k": 3,
    }
    assert declared(genai, file_search([STORE], metadata_filter="year > 2020")) == {
        "fileSearch": {"fileSearchStoreNames": [STORE], "metadataFilter": "year > 2020"}
    }
    with pytest.raises(gi.RequestError, match="needs a store"):
        declared(model, "file_search")
    for stores in (STORE, [], [""]):
        with pytest.raises(gi.RequestError, match="must be a list"):
            file_search(stores)


def test_maps_is_not_search(gemini, model, genai, stream):
    steps = [
        {"type": "google_maps_call", "id": "c", "arguments": {"queries": ["cafe"]}},
        {"type": "google_maps_result", "call_id": "c", "result": FOUND},
        cited("Here.", {"type": "place_citation", "end_index": 4, **FOUND[0]["places"][0]}),
    ]
    grounding = supported(PLACE, webSearchQueries=["cafe"])
    gemini.script(Say(steps=steps), whole(last("Here.", groundingMetadata=grounding)))
    for each in (model, genai):
        reply = each.generate("Cafe?", tools=["google_maps"], stream=stream)
        assert reply.hosted == [HostedUse("google_maps", {"queries": ["cafe"]}, FOUND)]
        assert reply.citations == [
            Citation("https://maps.example/1", "Cafe", 0, 4, details={"place_id": "p1"})
        ]


def test_maps_and_search_in_one_reply_are_two_uses(gemini, genai):
    grounding = supported(PLACE, {"web": {"uri": "https://a.example"}}, webSearchQueries=["cafe"])
    gemini.script(whole(last("Here.", groundingMetadata=grounding)))
    assert genai.generate("Cafe?").hosted == [
        HostedUse("google_search", {"queries": ["cafe"]}, []),
        HostedUse("google_maps", {"queries": []}, FOUND),
    ]


def test_a_file_citation_keeps_its_page_passage_and_metadata(gemini, model, genai, stream):
    metadata = {"year": 2020, "team": "a", "tags": ["x"]}
    note = {"type": "file_citation", "end_index": 4, "document_uri": STORE, "file_name": "a.pdf"}
    note |= {"page_number": 7, "source": "Words.", "custom_metadata": metadata, "media_id": "m"}
    rows = [
        {"key": "year", "numericValue": 2020},
        {"key": "team", "stringValue": "a"},
        {"key": "tags", "stringListValue": {"values": ["x"]}},
    ]
    context = {"fileSearchStore": STORE, "title": "a.pdf", "pageNumber": 7, "text": "Words."}
    context |= {"customMetadata": rows, "mediaId": "m"}
    steps = [
        {"type": "file_search_call", "id": "c"},
        {"type": "file_search_result", "call_id": "c"},
        cited("Here.", note),
    ]
    grounding = supported({"retrievedContext": context})
    gemini.script(Say(steps=steps), whole(last("Here.", groundingMetadata=grounding)))
    for each in (model, genai):
        reply = each.generate("Find", tools=[file_search([STORE])], stream=stream)
        (source,) = reply.citations
        assert (source.url, source.title, source.page) == (STORE, "a.pdf", 7)
        assert (source.passage, source.metadata) == ("Words.", metadata)
        assert source.details["media_id"] == "m"
        assert reply.hosted == [HostedUse("file_search", {"queries": []})]
        assert gi.loads(gi.dumps(reply)) == reply
        assert len({source, source}) == 1


def test_the_files_of_one_store_get_a_footnote_each(gemini, model):
    notes = [
        {"type": "file_citation", "end_index": 4, "document_uri": STORE, "file_name": name, **page}
        for name, page in [("a", {"page_number": 1}), ("a", {"page_number": 2}), ("b", {})]
    ]
    gemini.script(Say(steps=[cited("Here.", *notes)]))
    assert model.generate("Find").footnoted().splitlines() == [
        *("Here[1][2][3].", "", "Sources:"),
        *(f"[1] a (page 1) {STORE}", f"[2] a (page 2) {STORE}", f"[3] b {STORE}"),
    ]


def test_a_file_search_shown_as_code_is_not_code_execution(gemini, genai):
    code = {"executableCode": {"code": "print(file_search.query(query='Ann\\'s'))\n"}}
    gemini.script(events(chunk(code), chunk("Here."), last(code)))
    reply = genai.generate("Find", tools=[{"fileSearch": {}}], stream=True)
    assert reply.hosted == [HostedUse("file_search", {"queries": ["Ann's"]})]


def test_the_sources_of_an_image_are_kept(gemini, model, genai, stream):
    page, picture = "https://a.example", "https://a.example/i.png"
    note = {"type": "url_citation", "url": page, "image_url": picture}
    image = {"type": "image", "mime_type": "image/png", "data": "YQ=="}
    blocks = [{"type": "text", "text": "Hé"}, image, image | {"annotations": [note]}]
    part = {"inlineData": {"mimeType": "image/png", "data": "YQ=="}}
    grounding = {
        "groundingChunks": [{"image": {"sourceUri": page, "imageUri": picture}}],
        "groundingSupports": [{"segment": {"partIndex": 2}, "groundingChunkIndices": [0]}],
    }
    gemini.script(
        Say(steps=[{"type": "model_output", "content": blocks}]),
        whole(last("Hé", part, part, groundingMetadata=grounding)),
    )
    for each in (model, genai):
        assert each.generate("Draw", stream=stream).citations == [
            Citation(page, None, 2, 2, details={"image_url": picture}, media_index=1)
        ]


def test_an_image_source_that_supports_no_text_is_kept(gemini, genai):
    grounding = supported({"web": {"uri": "w"}})
    grounding["groundingChunks"] += ({"web": {"uri": "unused"}}, {"image": {"sourceUri": "i"}})
    gemini.script(whole(last("Here.", groundingMetadata=grounding)))
    assert [each.url for each in genai.generate("Draw").citations] == ["w", "i"]


@pytest.mark.parametrize("kind", ["mcp_server_tool", "function"])
@pytest.mark.parametrize(
    ("answer", "failed"),
    [
        ({"call_tool_result_json": '{"isError": false}'}, False),
        ({"call_tool_result_json": "not JSON"}, False),
        ({"call_tool_result_json": '{"isError": true}'}, True),
        ({"call_tool_result_json": "{}", "is_error": True}, True),
    ],
)
def test_an_mcp_use_has_its_names_and_its_failure(gemini, model, stream, kind, answer, failed):
    named = {"name": "wiki:read", **({"server_name": "wiki"} if kind != "function" else {})}
    steps = [
        {"type": f"{kind}_call", "id": "c", "arguments": {"page": 1}, **named},
        {"type": f"{kind}_result", "call_id": "c", "result": answer, "is_error": False, **named},
    ]
    gemini.script(Say("Read.", steps=steps))
    reply = model.generate("Read", stream=stream)
    assert reply.hosted == [
        HostedUse("mcp_server_tool", {"page": 1}, answer, failed, server="wiki", name="read")
    ]
    assert gi.loads(gi.dumps(reply)) == reply
