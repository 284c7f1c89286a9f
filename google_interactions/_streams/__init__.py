"""A call as it happens, read from plain code or from asyncio."""
