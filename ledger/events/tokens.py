"""Events about the tokens of the service."""
