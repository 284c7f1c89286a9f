"""Streams of a call's events, for synchronous code and for asyncio."""
