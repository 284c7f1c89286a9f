"""Holds requests back to stay within requests and tokens a minute, in memory or through Redis."""

from .plugin import RateLimit

__all__ = ["RateLimit"]
