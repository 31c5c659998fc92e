"""Keeps the messages that leave `agent.messages`, which on Strands holds only the live window.

Start at `session_archive`. `index` is what the session stores about it, and `log` and `stores` are where it is kept.
"""
