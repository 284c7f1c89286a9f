import logging

from google_interactions import Client


def test_a_card_number_is_neither_sent_nor_saved(gemini, caplog):
    caplog.set_level(logging.INFO, "cardguard")
    gemini.script("Noted.")
    chat = Client(require=["cardguard"]).model("gemini-3.6-flash").chat()

    chat.send("My card is 4111 1111 1111 1111.")

    assert b"4111" not in gemini.requests[0].body
    assert chat.messages[0].text == "My card is [card]."
    assert "gemini-3.6-flash: ok" in caplog.text
