import pytest
import requests

from google_interactions_testing import Emulator, Fail

KEY = {"x-goog-api-key": "key"}


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "PATCH", "DELETE"])
def test_a_route_gets_the_method_the_groups_and_the_query(gemini, method):
    gemini.route(method, "/things/(?P<name>[^/]+)", lambda r, name: {name: [r.method, r.query]})
    url = f"{gemini.url}/v1beta/things/a%20b?page=2"
    assert requests.request(method, url, headers=KEY).json() == {"a b": [method, {"page": "2"}]}
    assert requests.request(method, url).status_code == 401
    assert requests.options(url, headers=KEY).status_code == 404


def test_a_later_route_goes_first_and_may_pass_the_request_on(gemini):
    faults = [None, Fail(503)]
    gemini.route("GET", "/things", lambda request: {}, needs_credential=False)
    gemini.route("GET", "/things", lambda request: faults.pop(), needs_credential=False)
    assert requests.get(f"{gemini.url}/things").json()["error"]["status"] == "UNAVAILABLE"
    assert requests.get(f"{gemini.url}/things").json() == {}


def test_only_a_route_that_takes_faults_uses_the_script(gemini, model):
    gemini.route("GET", "/a", lambda request: {})
    gemini.route("GET", "/b", lambda request: {}, takes_faults=True)
    gemini.script(Fail(503), "Hello")
    statuses = [requests.get(f"{gemini.url}/{path}", headers=KEY).status_code for path in "abb"]
    assert statuses == [200, 503, 200]
    assert model.generate("Hi").text == "Hello"


def test_a_handler_that_raises_fails_the_test():
    with pytest.raises(ZeroDivisionError), Emulator() as emulator:
        emulator.route("GET", "/a", lambda request: 1 / 0)
        assert requests.get(f"{emulator.url}/a", headers=KEY).status_code == 400
