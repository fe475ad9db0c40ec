"""Learners that go on learning while they run, and act only while that has been paying."""
