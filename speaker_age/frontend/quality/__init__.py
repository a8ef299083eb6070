"""Measures of the recording conditions, as opposed to the voice. docs/quality.md describes each."""
