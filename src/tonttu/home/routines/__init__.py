"""Routines that a history shows, such as the coffee maker going on after the bathroom."""

from tonttu.home.routines.finding import find_routines
from tonttu.home.routines.routine import Change, Routine, Suggestion
from tonttu.home.routines.rules_text import rules_text, settings_text

__all__ = ["Change", "Routine", "Suggestion", "find_routines", "rules_text", "settings_text"]
