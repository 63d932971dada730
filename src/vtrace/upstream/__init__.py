"""What each vLLM release accepts, from a table that `scripts.releases` generates."""
