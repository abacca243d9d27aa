"""One HTML page about a search, which needs no server or network."""
