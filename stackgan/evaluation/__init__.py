"""Image quality, caption alignment and mode collapse metrics."""
