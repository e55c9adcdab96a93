"""Everything that can be played: baselines, fixed settings, trained policies and your own."""
