services:
  server:
    image: ordeal-example/prefect:local
    command: [python3, -m, prefect, server, start, --host, 0.0.0.0, --no-services]
    environment:
      PREFECT_API_DATABASE_CONNECTION_URL: postgresql+asyncpg://postgres:${DB_PASSWORD}@db:5432/postgres
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      PREFECT_SERVER_UI_ENABLED: "false"
      DO_NOT_TRACK: "1"
    ports: ["127.0.0.1:14200:4200"]
    dns_opt: ["timeout:1", "attempts:1"]
    depends_on:
      db: {condition: service_healthy}
  db:
    image: ordeal-example/postgres:local
    environment:
      POSTGRES_PASSWORD: ${DB_PASSWORD}
    volumes: ["db:/var/lib/postgresql"]
    stop_signal: SIGINT
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1]
      interval: 2s

volumes:
  db:
