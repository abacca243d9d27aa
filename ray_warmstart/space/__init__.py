"""Search spaces: Tune dicts and ConfigSpace as rows of numbers, and mapping between spaces."""
