"""The same work through each client. As a script: one call, from a cold start.

Each contender is a function of the base URL that returns `ask(...)`, which returns the answer's
text. `history` is in the client's own form, and `image` is raw bytes.
"""

import sys

MODEL = "gemini-3.6-flash"


def native_input(history, image):
    content = [{"type": "text", "text": "Why is the sky blue?"}]
    if image:
        import base64

        data = base64.b64encode(image).decode()
        content.append({"type": "image", "mime_type": "image/png", "data": data})
    return [*history, {"type": "user_input", "content": content}]


def ours(url):
    from google_interactions import Client, Media

    model = Client("key", base_url=url).model(MODEL)

    def ask(stream=False, history=None, image=None):
        given = ["Why is the sky blue?", *([Media.from_bytes(image, "image/png")] if image else [])]
        if stream:
            with model.stream(given) as events:
                return "".join(events.iter_text())
        return model.generate(given, continuation=history).text

    return ask


def bare(url):
    import json

    import requests
    import sseclient

    session = requests.Session()
    session.headers["x-goog-api-key"] = "key"

    def ask(stream=False, history=(), image=None):
        body = {
            "model": MODEL,
            "input": native_input(history, image),
            "store": False,
            "stream": stream,
        }
        response = session.post(f"{url}/v1beta/interactions", json=body, stream=stream)
        if not stream:
            return response.json()["steps"][-1]["content"][0]["text"]
        events = sseclient.SSEClient(response.iter_content(None)).events()
        parsed = (json.loads(event.data) for event in events if event.data != "[DONE]")
        return "".join(event["delta"].get("text", "") for event in parsed if "delta" in event)

    return ask


def sdk(url):
    from google import genai

    client = genai.Client(api_key="key", http_options={"base_url": url})

    def ask(stream=False, history=(), image=None):
        given = native_input(history, image)
        reply = client.interactions.create(model=MODEL, input=given, store=False, stream=stream)
        if not stream:
            return reply.output_text
        deltas = (event.delta for event in reply if event.event_type == "step.delta")
        return "".join(delta.text for delta in deltas if delta.type == "text")

    return ask


def litellm(url):
    import os

    tables = "MODEL_COST_MAP ANTHROPIC_BETA_HEADERS AUTOROUTER_PRESETS BLOG_POSTS POLICY_TEMPLATES"
    for table in tables.split():
        os.environ[f"LITELLM_LOCAL_{table}"] = "True"  # Or it would download them.
    from litellm import interactions

    def ask(stream=False, history=(), image=None):
        reply = interactions.create(
            model=f"gemini/{MODEL}",
            input=native_input(history, image),
            store=False,
            stream=stream,
            api_key="key",
            api_base=url,
        )
        if not stream:
            return reply.steps[-1]["content"][0]["text"]
        return "".join(event.delta.get("text", "") for event in reply if event.delta)

    return ask


CONTENDERS = {"ours": ours, "bare": bare, "sdk": sdk, "litellm": litellm}

if __name__ == "__main__":
    print(CONTENDERS[sys.argv[1]](sys.argv[2])())
    with open("/proc/self/status") as status:  # Unlike ru_maxrss, this starts afresh at exec.
        print(next(line.split()[1] for line in status if line.startswith("VmHWM")))
