"""Says of a failure its pass, line, title and regression test. It changes no verdict."""
