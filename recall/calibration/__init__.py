"""The weights and the threshold of each profile, shipped or fitted on a store."""
