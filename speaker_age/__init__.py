"""Measure and compensate for vocal ageing in speaker verification."""

__version__ = "0.5.1"
