"""Joins the input with the results, and writes them as one table."""
