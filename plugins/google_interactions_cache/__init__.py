"""Answers a repeated request from a directory, and replays a real run in tests."""

from .plugin import Cache, CacheMissError

__all__ = ["Cache", "CacheMissError"]
