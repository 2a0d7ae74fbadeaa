x-shop: &shop
  image: ${ORDEAL_PYTHON_IMAGE:-python:3.12-slim}
  volumes: ["./app.py:/app.py:ro"]
  environment:
    LISTEN: 0.0.0.0:8000
    WORKER: worker:8000
    DATA: /data
  dns_opt: ["timeout:1", "attempts:1"]  # Offline, looking up a stopped service can take 10 s.

services:
  api:
    <<: *shop
    command: [python3, /app.py, api]
    ports: ["127.0.0.1::8000"]
  worker:
    <<: *shop
    command: [python3, /app.py, worker]
