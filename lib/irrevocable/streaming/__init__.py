"""The streaming benchmark. Its analyses are notebooks; what a program imports is the guard for a live stream."""

from irrevocable.streaming.monitor.guard import Blocked, Guard
from irrevocable.streaming.monitor.rules import Rules, Verdict, read_rules

__all__ = ["Blocked", "Guard", "Rules", "Verdict", "read_rules"]
