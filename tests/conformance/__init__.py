"""What every searcher must do. A new one joins `SEARCHERS` in conftest.py."""
