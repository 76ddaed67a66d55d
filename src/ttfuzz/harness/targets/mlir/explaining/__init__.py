"""What a report says of a failing MLIR function: its title, the pass at fault, and a lit test."""
