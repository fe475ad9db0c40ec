"""A real Home Assistant with a small flat in it, and the hands of its owner."""
