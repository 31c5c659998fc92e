"""Real servers for the tests. Each is a context manager that installs what it lacks and listens on loopback only."""
