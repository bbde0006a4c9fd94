"""What an operator sees from outside: metrics, traces and logs. None holds a run's values."""
