"""Tells people, models and tracing backends how full the window is."""
