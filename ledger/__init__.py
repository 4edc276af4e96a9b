"""Events, their chain and Merkle tree, checkpoints, the key vault and the anchor."""
