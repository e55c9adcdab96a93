"""A SWMM input file as data, and the edits that make an episode of it. No solver here."""
