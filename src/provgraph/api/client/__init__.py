"""A space on a server, used as one in a folder."""
