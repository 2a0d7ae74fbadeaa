services:
  web:
    image: ordeal-example/kinto:local
    command: [python3, /serve.py]
    environment:
      KINTO_INI: /kinto.ini
      KINTO_STORAGE_URL: postgresql+psycopg2://postgres:${DB_PASSWORD}@db:5432/postgres
      KINTO_PERMISSION_URL: postgresql+psycopg2://postgres:${DB_PASSWORD}@db:5432/postgres
    volumes: ["./kinto.ini:/kinto.ini:ro", "./serve.py:/serve.py:ro"]
    ports: ["127.0.0.1:18888:8888"]
    dns_opt: ["timeout:1", "attempts:1"]
    depends_on:
      db: {condition: service_healthy}
  db:
    image: ordeal-example/postgres:local
    environment:
      POSTGRES_PASSWORD: ${DB_PASSWORD}
    stop_signal: SIGINT
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1]
      interval: 1s
