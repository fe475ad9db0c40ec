"""Tests against real servers, all on loopback. `make test-live` runs them."""
