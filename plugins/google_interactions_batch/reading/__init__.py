"""Reads every kind of input as a sequence of rows."""
