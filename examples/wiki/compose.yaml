x-wiki: &wiki
  image: ordeal-example/wiki:local
  working_dir: /site
  volumes: ["./site:/site:ro"]
  environment:
    DJANGO_SETTINGS_MODULE: settings
    DB_PASSWORD: ${DB_PASSWORD}
    ADMIN_PASSWORD: ${ADMIN_PASSWORD}
    CONN_HEALTH_CHECKS: ${CONN_HEALTH_CHECKS:-false}
  dns_opt: ["timeout:1", "attempts:1"]

services:
  web:
    <<: *wiki
    command: [python3, -m, gunicorn, --bind, "0.0.0.0:8000", "django.core.wsgi:get_wsgi_application()"]
    ports: ["127.0.0.1:18000:8000"]
    depends_on:
      migrate: {condition: service_completed_successfully}
  migrate:
    <<: *wiki
    command: [python3, prepare.py]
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
