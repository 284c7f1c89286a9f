import pytest

from google_interactions import OutputError, RequestError
from google_interactions_batch.json_schema import json_schema_output

TREE = {
    "type": "object",
    "properties": {"name": {"$ref": "#/$defs/name"}, "children": {"items": {"$ref": "#"}}},
    "$defs": {"name": {"type": "string", "maxLength": 3}},
}


def test_what_the_service_ignores_is_checked(gemini, model):
    gemini.script('{"name": "Ada"}', f'{{"children": [{{"name": "{"a" * 9000}"}}]}}')
    output = json_schema_output(TREE)
    assert model.generate("Who?", output=output).parsed == {"name": "Ada"}
    with pytest.raises(OutputError, match=r"at \$.children\[0\].name: .{,400} is too long"):
        model.generate("Who?", output=output)


def test_a_schema_is_read_by_the_draft_that_it_names():
    draft4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
    load = json_schema_output({**draft4, "minimum": 1, "exclusiveMinimum": True}).load
    assert load(2) == 2
    with pytest.raises(ValueError, match="minimum"):
        load(1)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ([], "must be an object"),
        ({"type": "strnig"}, r"at \$.type"),
        ({"pattern": "("}, r"at \$.pattern"),
        ({"$schema": 4}, r"\$schema"),
        ({"maximum": float("nan")}, "invalid"),
        ({"items": {"$ref": "#/$defs/absent"}}, "absent"),
    ],
)
def test_a_bad_schema_is_refused_at_once(schema, cause):
    with pytest.raises(RequestError, match=cause):
        json_schema_output(schema)


def test_a_reference_to_the_outside_is_never_followed(tmp_path):
    (tmp_path / "other.json").write_text("{}")
    outside = {"$ref": (tmp_path / "other.json").as_uri()}
    with pytest.raises(RequestError, match="not inside"):
        json_schema_output({"items": outside})
    with pytest.raises(ValueError, match="not inside"):
        json_schema_output({"$ref": "#/hidden", "hidden": outside}).load(1)
