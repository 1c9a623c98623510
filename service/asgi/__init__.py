"""The ASGI application, its middleware and the uvicorn server."""
