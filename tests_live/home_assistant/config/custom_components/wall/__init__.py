"""Dimmable lights with wall switches, which the action `wall.flip` works."""
