"""When each light goes on and off."""
