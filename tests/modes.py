"""Every way to call a model, behind one interface."""

import asyncio
from dataclasses import dataclass, field

from google_interactions import TextDelta

DIALECTS = ["google_interactions", "google_genai"]
LIVE_MODES = ["stream", "astream", "run_stream", "chat_stream"]
MODES = ["generate", "agenerate", "run", "chat", *LIVE_MODES]


@dataclass
class Caller:
    """Calls a model in one mode, and keeps the events that a user would have seen."""

    mode: str
    events: list = field(default_factory=list)

    @property
    def is_live(self):
        return self.mode in LIVE_MODES

    @property
    def shown(self):
        return "".join(event.text for event in self.events if isinstance(event, TextDelta))

    def __call__(self, model, prompt="Hello", **options):
        self.events.clear()
        if self.mode == "agenerate":
            return asyncio.run(model.agenerate(prompt, **options))
        if self.mode == "astream":
            return asyncio.run(self._read(model.stream(prompt, **options)))
        if self.mode.startswith("chat"):
            chat = model.chat(**options)
            result = chat.stream(prompt) if self.is_live else chat.send(prompt)
        else:
            result = getattr(model, self.mode)(prompt, **options)
        if not self.is_live:
            return result
        for event in result:
            self.events.append(event)
        return result.reply()

    async def _read(self, stream):
        async for event in stream:
            self.events.append(event)
        return await stream.areply()


def models_asked(gemini):
    """Return the model of each request, in either dialect."""
    return [
        request.json.get("model") or request.path.partition("models/")[2].partition(":")[0]
        for request in gemini.requests
    ]
