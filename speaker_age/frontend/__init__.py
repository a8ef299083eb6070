"""Front ends: from audio samples to feature frames."""
