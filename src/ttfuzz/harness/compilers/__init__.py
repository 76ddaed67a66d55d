"""Talks to tt-lang: a script in, a launch or the reason that there is none out. No verdicts."""
