"""Jinja templates of the firmware."""
