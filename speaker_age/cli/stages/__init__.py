"""A folder for each topic, in the order of work.

A folder's docstring is the heading of its group in `speaker-age --help`. The folder's STAGES give each stage's line
under that heading, so that the help can be printed without importing any stage.
"""

TOPICS = "recipes data features trials gmm embeddings decisions evaluation search casework archives"
ONLY_FOR_RECIPES = {"ask-data", "config-value", "track-step"}  # ordinary stages that the help leaves out
