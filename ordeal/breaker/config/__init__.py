"""What a run is made of: the breaker, the traffic and the outage. Times are in seconds."""
