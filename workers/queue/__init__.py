"""Job state, queues, webhooks and background maintenance."""
