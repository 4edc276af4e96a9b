"""Many stores behind one server. A tenant is a whole store, and shares only the models with the others."""
