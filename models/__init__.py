"""The models: finding their files, converting them and running them on a CPU."""
