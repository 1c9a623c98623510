"""A process pool that runs CPU- and memory-heavy work outside the API process."""
