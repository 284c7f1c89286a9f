"""Sends a request and gets its reply: the chain of plugins, the attempts and the meter."""
