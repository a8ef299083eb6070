"""Makes a deprecated call an error if speaker_age makes it, but not if a library does."""

import warnings

for kind in (DeprecationWarning, PendingDeprecationWarning, FutureWarning):
    warnings.filterwarnings("error", category=kind, module=r"speaker_age\b")
