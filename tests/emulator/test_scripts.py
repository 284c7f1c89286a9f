import pytest

from google_interactions import APIError, Client
from google_interactions_testing import Emulator, Say


def check(request):
    assert request.json["model"] == "another"


def test_a_failed_assertion_in_the_script_fails_the_test():
    with pytest.raises(AssertionError, match="another"), Emulator(check, "A retry's") as emulator:
        model = Client("key", base_url=emulator.url).model("m")
        with pytest.raises(APIError, match="script failed"):
            model.generate("Hi")


def test_so_does_one_in_mid_stream():
    script = Say("a b", pace=lambda: 1 / 0), "A retry's"
    with pytest.raises(ZeroDivisionError), Emulator(*script) as emulator:
        Client("key", base_url=emulator.url).model("m").generate("Hi", stream=True)


def test_a_value_that_is_no_action_is_refused(gemini):
    with pytest.raises(TypeError, match="json.dumps"):
        gemini.script({"title": "Soup"})
