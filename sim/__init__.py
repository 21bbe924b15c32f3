"""Runs a design three ways (reference, fixed-point model, compiled C) and compares them."""
