"""The household's own rules and schedules, and the limits that every command must pass."""
