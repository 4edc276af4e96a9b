"""An erasure, from the request to the certificate."""
