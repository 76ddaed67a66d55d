"""Builds emitted C++ with g++, and runs it to record its calls."""
