"""A person's request, from intake to answer."""
