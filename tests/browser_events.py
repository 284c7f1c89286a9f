"""Reading server-sent events as a browser does."""

import json
import time

from sseclient import SSEClient


def read_events(chunks):
    """Yield each event's name and data, as it arrives."""
    for event in SSEClient(iter(chunks)).events():
        yield event.event, json.loads(event.data)


def wait_until(condition):
    give_up = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < give_up, "It never came to pass"
        time.sleep(0.01)
