"""The files that could not be read, and the datasets that they mention."""
