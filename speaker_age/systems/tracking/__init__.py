"""Templates that follow the voice, by the rules of decision/template_updates.py. See docs/tracking.md."""
