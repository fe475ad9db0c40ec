"""When people want each light, and how bright, as their own presses show it."""
