import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import requests

APP = """
import requests
from google_interactions import Client

models = {"/ours": Client().model("m"), "/given": Client(session=requests.Session()).model("m")}

def app(environ, start_response):
    text = models[environ["PATH_INFO"]].generate("Hi", stream=bool(environ["QUERY_STRING"])).text
    start_response("200 OK", [])
    return [text.encode()]
"""


def test_a_preloaded_gevent_worker_makes_https_calls_at_once(gemini, tls, tmp_path, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", tls[1])
    (tmp_path / "app.py").write_text(APP)
    paths = ["/ours", "/ours?stream", "/given", "/given?stream"]
    together = threading.Barrier(len(paths), timeout=60)  # The one worker must hold all four open.
    gemini.default = lambda request: f"answer {together.wait()}"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = f"-k gevent --preload --no-control-socket -b fd://{listener.fileno()} app:app"
        command = [sys.executable, "-m", "gunicorn", *options.split()]
        server = subprocess.Popen(command, cwd=tmp_path, pass_fds=[listener.fileno()])
    try:
        with ThreadPoolExecutor(len(paths)) as pool:
            texts = pool.map(lambda path: requests.get(url + path, timeout=120).text, paths)
            assert sorted(texts) == [f"answer {n}" for n in range(4)]
    finally:
        server.terminate()
        server.wait()
