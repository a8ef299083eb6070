"""Casework: packing a system, and weighing the evidence of a case with it."""
