services:
  api:
    image: ${IMAGE:-python:3.12-slim}
    command: ["python3", "/app/app.py"]
    init: true
    environment:
      VARIANT: ${VARIANT:-buggy}
    ports: ["127.0.0.1::8000"]
    volumes: ["./app.py:/app/app.py:ro", "data:/data"]
volumes:
  data:
