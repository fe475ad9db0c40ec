"""The front end: from CLIPS text to the checked model that every matcher runs."""
