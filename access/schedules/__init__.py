"""How long each record is kept: its schedule, the dates that it counts from, and the holds on it."""
