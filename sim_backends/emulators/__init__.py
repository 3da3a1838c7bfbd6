"""Emulators of the instruments' protocols, for the real drivers to run against.

They all look into one simulated bench. Each is as strict as the documents and drivers that it
was written from, and so proves only our reading of those.
"""
