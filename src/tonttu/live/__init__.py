"""The running service: links to a real home, modes and holds, the store, and nightly learning."""
