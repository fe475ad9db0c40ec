"""The exact method for flat rewards that have only their own bounds."""
