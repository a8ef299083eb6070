"""Whole verifiers: the extractors, and casework and tracking with them."""
