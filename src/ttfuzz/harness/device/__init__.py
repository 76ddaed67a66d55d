"""The backend for a chip or ttsim, reached through the real ttnn."""
