"""From a config to a trained policy in a folder."""
