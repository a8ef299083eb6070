"""Measures of how a recording was made, which leave the voice out. docs/quality.md describes each."""
