"""Web servers on threads of the test's own process, and a visitor who talks to them."""

import json
import threading
from contextlib import contextmanager

import requests
import uvicorn
from sseclient import SSEClient
from werkzeug.serving import make_server

from browser_events import wait_until
from services import free_port


@contextmanager
def wsgi_server(app):
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    try:
        yield f"http://127.0.0.1:{server.port}/"
    finally:
        server.shutdown()


@contextmanager
def asgi_server(app):
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(app, port=port, lifespan="off", log_config=None))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        wait_until(lambda: server.started)
        yield f"http://127.0.0.1:{port}/"
    finally:
        server.should_exit = True
        thread.join()


class Events:
    """A streamed response, read as an EventSource reads it."""

    def __init__(self, response):
        assert response.status_code == 200, response.text
        self.response, self.last_id, self.text = response, None, ""
        self._events = SSEClient(response.iter_content(None)).events()

    def until(self, *names):
        """Return the data of the next event with one of these names."""
        for event in self._events:
            data, self.last_id = json.loads(event.data), event.id or self.last_id
            if event.event in ("text", "reask"):
                self.text = self.text + data["text"] if data else ""
            if event.event in names:
                return data
            assert event.event != "error", data
        raise AssertionError(f"The response ended before {names}")

    def leave(self):
        self.response.close()


class Visitor:
    def __init__(self, url):
        self.url = url

    def get(self, action, **options):
        return requests.get(self.url + action, stream=True, timeout=60, **options)

    def post(self, action="send", **options):
        return requests.post(self.url + action, stream=True, timeout=60, **options)

    def send(self, **fields):
        return Events(self.post(data=fields))

    def follow(self, after=None):
        return Events(self.get("stream", headers={"Last-Event-ID": after}))

    def turns(self):
        return self.get("history").json()["turns"]
