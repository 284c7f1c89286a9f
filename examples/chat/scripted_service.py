"""Stands in for Google, so that the chat runs without a key. Its answers are scripted."""

import shlex
import threading

from google_interactions_testing import Call, Cite, Emulator, Received, Say

CHIPS = """
<style>
  p { display: flex; gap: 8px; margin: 9px 0; font: 14px system-ui; white-space: nowrap }
  span { padding: 6px 14px; border: 1px solid #8886; border-radius: 16px }
</style>
<p><span>why is the sky blue</span><span>why are sunsets red</span></p>
"""
SKY = Say(
    "Air molecules scatter short, blue wavelengths of sunlight far more than long, red ones, so "
    "blue light reaches you from every direction. At sunset the light crosses much more air, and "
    "mostly reds and oranges are left.",
    steps=[
        {"type": "google_search_call", "id": "s", "arguments": {"queries": ["blue sky"]}},
        {"type": "google_search_result", "call_id": "s", "result": [{"search_suggestions": CHIPS}]},
    ],
    citations=[
        Cite(
            "every direction.",
            "https://en.wikipedia.org/wiki/Rayleigh_scattering",
            "Rayleigh scattering",
        ),
        Cite("are left.", "https://en.wikipedia.org/wiki/Sunset", "Sunset"),
    ],
    pace=0.02,
)
CODE = """Use `Counter`, which counts in **one pass**:

```python
from collections import Counter

def commonest(text: str, count: int = 3):
    return Counter(text.lower().split()).most_common(count)
```

| Step | Time |
|---|---|
| Counting *n* words | O(n) |
| The top *k* of *m* distinct words | O(m log k) |
"""
HELP = (
    "This is a script, not a model. Ask about the sky, for Python code, for the time in Tokyo, "
    "for a note to support, or for a long answer."
)
ANSWERS = {
    "tokyo": Call("local_time", {"time_zone": "Asia/Tokyo"}),
    "support": Call("contact_support", {"subject": "Thanks", "body": "The chat works well."}),
    "sky": SKY,
    "python": Say(CODE, pace=0.02),
    "long": Say(" ".join(f"{n}, reload or stop me," for n in range(1, 100)), pace=0.05),
}


def answer(request: Received) -> Say | Call:
    last = request.json["input"][-1]
    if last["type"] == "function_result":
        return Say(f"The tool said: {last['result'][0]['text']}", pace=0.02)
    question = " ".join(part.get("text", "") for part in last["content"]).lower()
    return next((ANSWERS[word] for word in ANSWERS if word in question), Say(HELP, pace=0.02))


if __name__ == "__main__":
    with Emulator(default=answer, port=8090, strict=False) as emulator:
        print(
            "export",
            *(f"{name}={shlex.quote(value)}" for name, value in emulator.environment.items()),
        )
        threading.Event().wait()
