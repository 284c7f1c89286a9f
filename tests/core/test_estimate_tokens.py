import base64
import json

import pytest

from google_interactions import Media, estimate_tokens

FILE = base64.b64encode(bytes(range(256)) * 300).decode()


def body(*strings):
    return json.dumps(strings, ensure_ascii=False, separators=(",", ":")).encode()


def test_each_file_counts_as_a_thousand_tokens():
    assert estimate_tokens(body(FILE, FILE)) == 2000


@pytest.mark.parametrize("rest", [" word" * 5000, "語" * 5000, "\nline" * 5000, '"' + FILE[:3000]])
def test_text_that_only_starts_like_a_file_counts_in_full(rest):
    text = body(FILE + rest)
    assert estimate_tokens(text) == len(text) // 4


@pytest.mark.parametrize("size", [100, 3000, 40_000, 400_000])
@pytest.mark.parametrize("dialect", ["google_interactions", "google_genai"])
def test_a_body_in_pieces_counts_as_its_bytes_do(gemini, client, dialect, size):
    gemini.default = "a"
    model, image = client.model("m", dialect=dialect), Media.from_bytes(bytes(size), "image/png")
    history = model.generate(["One", image]).continuation
    wire = model.prepare(["Two " * 30_000, image], continuation=history)
    assert estimate_tokens(wire.encoded) == estimate_tokens(wire.body) > 30_000
