"""Fetching, running and tuning sentence encoders. Their libraries are imported only when they are used."""
