"""Conversations that were saved to a file."""
