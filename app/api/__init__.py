"""The groups of `Memory`. Each call checks its caller, delegates to a layer below, and returns."""
