"""Compiles C and runs it, on this machine or on an emulated core."""
