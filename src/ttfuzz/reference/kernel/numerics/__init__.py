"""Turns terms into numbers, each with its bound."""
