"""Reading a Resilience4j breaker from Spring Boot YAML, as Spring itself would bind it."""
