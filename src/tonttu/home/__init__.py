"""The home: its configuration, history, occupancy, lighting, simulator and replay."""
