"""Tonttu: a decision engine for smart homes, and the library of engines under it."""
