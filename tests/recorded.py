"""Reads recorded traffic in place."""

import json
import os
import random
from dataclasses import dataclass
from pathlib import Path

from google_interactions_testing import Raw


@dataclass
class Recording:
    folder: Path

    def json(self, name):
        return json.loads((self.folder / f"{name}.json").read_bytes())

    @property
    def streamed(self):
        return (self.folder / "response.sse").exists()

    def response(self, seed=0):
        """The response, cut into chunks at arbitrary bytes."""
        meta = self.json("meta")
        body = (self.folder / ("response.sse" if self.streamed else "response.json")).read_bytes()
        recorded = meta.get("response_headers", {})
        headers = {key: recorded[key] for key in ("content-type", "retry-after") if key in recorded}
        return Raw(chop(body, seed), status=meta["http_status"], headers=headers)


def chop(data, seed):
    generator, position = random.Random(seed), 0
    while position < len(data):
        size = generator.choice([1, 2, 3, 7, 64, 1000])
        yield data[position : position + size]
        position += size


def names(collection):
    """The recordings to parametrize over. Without any, one stand-in that the fixture skips."""
    root = os.environ.get("RECORDED_TRAFFIC")
    if not root:
        return ["absent"]
    return sorted(path.name for path in Path(root, collection).iterdir() if path.is_dir())
