"""The judges, the archive of their rulings, and the order in which a round searches."""
