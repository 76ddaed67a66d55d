"""The compute calls: registers, inits and the two arithmetic units."""
