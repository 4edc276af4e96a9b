"""Merkle proofs, signed notes and checkpoints. Nothing here does I/O."""
