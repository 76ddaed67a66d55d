"""A history as people read it: the bugs with their states, and the morning's pages."""
