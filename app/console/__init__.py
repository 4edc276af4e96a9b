"""The web console. Every page calls `Memory` as whoever is signed in."""
