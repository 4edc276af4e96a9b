"""The judge's training cases, and the scripts that remake its weights. Nothing here is installed."""
