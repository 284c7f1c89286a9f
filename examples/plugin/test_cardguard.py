import logging

import pytest

from google_interactions import Client
from google_interactions_testing.store_contract import StoreContract


def test_a_card_number_is_neither_sent_nor_saved(gemini, tmp_path, caplog):
    caplog.set_level(logging.INFO, "cardguard")
    gemini.script("Noted.")
    model = Client(require=["cardguard"]).model("gemini-3.6-flash")
    chat = model.chat(storage=f"folder:{tmp_path}", id="customer")

    chat.send("My card is 4111 1111 1111 1111.")

    assert b"4111" not in gemini.requests[0].body
    assert chat.messages[0].text == "My card is [card]."
    assert "gemini-3.6-flash: ok" in caplog.text


class TestFolderStore(StoreContract):
    @pytest.fixture
    def store(self, tmp_path):
        return Client("unused-key").store(f"folder:{tmp_path}")
