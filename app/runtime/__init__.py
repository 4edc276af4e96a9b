"""Opening, running and restoring a store on this machine."""
