"""Events about privacy requests and retention sweeps."""
