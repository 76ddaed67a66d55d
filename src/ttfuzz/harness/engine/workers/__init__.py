"""The processes that keep a compiler warm, and how they judge a program."""
