"""The API routes. Their function names are the public OpenAPI operation ids."""
