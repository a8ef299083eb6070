"""Makes a warning, such as that of a deprecation, an error if a call in speaker_age causes it."""

import warnings

for kind in (DeprecationWarning, PendingDeprecationWarning, FutureWarning, RuntimeWarning, UserWarning):
    warnings.filterwarnings("error", category=kind, module=r"speaker_age\b")
