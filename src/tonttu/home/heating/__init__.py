"""Heating and cooling: how each room responds, when it is used, and what comfort is worth."""
