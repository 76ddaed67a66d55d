"""Faulty builds of tt-lang 1.1.6. This package runs under its interpreter, and knows no ttfuzz."""
