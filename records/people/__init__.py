"""The register of people: what each is called, and whom a name or an identifier may mean."""
