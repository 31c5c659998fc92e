"""Decides what leaves the window, and writes what stands in for it."""
