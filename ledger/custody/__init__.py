"""The master key, and who holds it: this process, Vault's transit engine or a PKCS#11 device."""
