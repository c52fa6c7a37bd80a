"""Files to typed records and back. No torch, no statistics."""
