"""What a running process needs, whatever it serves: child processes, a concurrency limiter and a cache."""
