"""Runs the supervisor's Python cells."""
