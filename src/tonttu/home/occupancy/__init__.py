"""Who is where, learned from sensors with no labels."""
