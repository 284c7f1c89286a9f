import base64
import json

import pytest

from google_interactions import estimate_tokens

FILE = base64.b64encode(bytes(range(256)) * 300).decode()


def body(*strings):
    return json.dumps(strings, ensure_ascii=False, separators=(",", ":")).encode()


def test_each_file_counts_as_a_thousand_tokens():
    assert estimate_tokens(body(FILE, FILE)) == 2000


@pytest.mark.parametrize("rest", [" word" * 5000, "語" * 5000, "\nline" * 5000, '"' + FILE[:3000]])
def test_text_that_only_starts_like_a_file_counts_in_full(rest):
    text = body(FILE + rest)
    assert estimate_tokens(text) == len(text) // 4
