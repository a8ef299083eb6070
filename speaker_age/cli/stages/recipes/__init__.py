"""Run a whole recipe"""

STAGES = {
    "demo": "Run the TCDSA recipe on a small synthetic corpus, and print its table.",
    "new-recipe": "Copy out a recipe, to run and to edit.",
    "config-value": "Print the value that TOML presets give to an option.",
    "track-step": "Record what a recipe's step read, or check that none of it has changed.",
    "ask-data": "Print true or false, for a recipe that must choose what to run.",
}
