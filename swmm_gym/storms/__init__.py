"""Where an episode's rain comes from: a generator or a gauge record."""
