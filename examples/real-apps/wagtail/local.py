"""All that differs from the site that `wagtail start` makes, which reads this file if it is there."""

import os
from urllib.parse import urlsplit

from . import base

url = urlsplit(os.environ["TEST_DATABASE_URL"])
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "HOST": url.hostname,
        "PORT": url.port,
        "USER": url.username,
        "NAME": url.path.lstrip("/"),
    }
}
INSTALLED_APPS: list[str] = [*base.INSTALLED_APPS, "django.contrib.postgres"]

# No column ties a stored session to its user, nor an entry of the search index to its page alone.
SESSION_ENGINE = "django.contrib.sessions.backends.signed_cookies"
WAGTAILSEARCH_BACKENDS = {"default": {"BACKEND": "wagtail.search.backends.database", "AUTO_UPDATE": False}}

# The admin site would otherwise call other hosts.
WAGTAIL_ENABLE_UPDATE_CHECK = False
WAGTAIL_GRAVATAR_PROVIDER_URL = None
