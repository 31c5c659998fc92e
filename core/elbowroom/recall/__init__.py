"""Gets back what has left the window: for the handle, for the model's tool, and unasked."""
