"""A module for each kind of archive, which converts between its datasets and the classes that compute with them."""
