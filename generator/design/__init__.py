"""Decides every number of the device: a module for each stage, and `designer` to put them together."""
