"""Server-rendered HTML pages, built on the same operations as the API."""
