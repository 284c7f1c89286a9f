"""Scenarios that validate the client against the service."""
