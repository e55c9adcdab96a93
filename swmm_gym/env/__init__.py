"""The Gymnasium env: spaces, observations, rewards and episodes."""
