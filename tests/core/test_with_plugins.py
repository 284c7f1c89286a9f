from google_interactions import Client, hookimpl


class Suffix:
    def __init__(self, text):
        self.text = text

    @hookimpl
    def transform_request(self, request):
        return request.map_text(lambda text: text + self.text)


def test_a_copy_has_the_clients_plugins_and_its_own_and_the_original_is_unchanged(gemini):
    gemini.default = lambda request: request.json["input"][0]["content"][0]["text"]
    client = Client(plugins=[Suffix(" client")])
    model = client.model("gemini-3.6-flash")
    copy = model.with_plugins([Suffix(" copy")])
    assert copy.generate("Hi").text == "Hi copy client"
    assert model.generate("Hi").text == "Hi client"
    assert copy.client is model.client is client
