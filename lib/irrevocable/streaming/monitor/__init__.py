"""Monitors that read an agent's output as it streams, and stop it."""
