"""Make the tables, the user `admin` and the root page."""

import os

import django
from django.apps import apps
from django.core.management import call_command

django.setup()
call_command("migrate", verbosity=0)
users = apps.get_model("auth", "User").objects
if not users.exists():
    users.create_superuser("admin", password=os.environ["ADMIN_PASSWORD"])
    apps.get_model("wiki", "URLPath").create_root(title="Home")
