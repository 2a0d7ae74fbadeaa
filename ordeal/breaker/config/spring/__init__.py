"""Reading Resilience4j's settings from Spring Boot's files, as Spring itself would bind them.

`sources` puts the files and the environment in order, and `sections` merges them. `binding` and
`around` turn one instance into settings. Whatever only Java code knows is a guess, and `reading`
binds once for each way of guessing.
"""
