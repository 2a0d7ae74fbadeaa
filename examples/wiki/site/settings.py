"""The least that django-wiki needs, on PostgreSQL with persistent connections."""

import os

SECRET_KEY = "only-an-example"
ALLOWED_HOSTS = ["*"]
ROOT_URLCONF = "urls"
SITE_ID = 1
TIME_ZONE = "UTC"
STATIC_URL = "/static/"
LOGIN_REDIRECT_URL = "/"
WIKI_REVISIONS_PER_HOUR = WIKI_REVISIONS_PER_MINUTES = 100_000
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "HOST": "db",
        "NAME": "postgres",
        "USER": "postgres",
        "PASSWORD": os.environ["DB_PASSWORD"],
        "CONN_MAX_AGE": 600,
        "CONN_HEALTH_CHECKS": os.environ["CONN_HEALTH_CHECKS"] == "true",
    }
}
INSTALLED_APPS = [
    *(f"django.contrib.{app}" for app in ("auth", "contenttypes", "sessions", "messages")),
    *(f"django.contrib.{app}" for app in ("admin", "sites", "humanize", "staticfiles")),
    *("django_nyt", "mptt", "sekizai", "sorl.thumbnail", "wiki"),
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "django.template.context_processors.request",
                "sekizai.context_processors.sekizai",
            ]
        },
    }
]
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"console": {"class": "logging.StreamHandler"}},
    "root": {"handlers": ["console"]},
}
