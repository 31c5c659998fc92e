"""Learns from a provider's refusals and from the usage that it reports, and lets what was learnt lapse."""
