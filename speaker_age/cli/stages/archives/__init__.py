"""Inspect and export archives"""

STAGES = {
    "archive-info": "Show an archive's kind, provenance and datasets.",
    "export-archive": (
        "Write scores as Kaldi text, features or embeddings as a Kaldi ark, and quality as a CSV table."
    ),
}
