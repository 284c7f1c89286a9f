"""Code execution."""
