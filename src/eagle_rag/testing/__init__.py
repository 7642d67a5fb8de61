"""Tests that we ship, for the authors of plugins. They need pytest."""
