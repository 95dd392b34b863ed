# `init` ends the file with `teardown`, which this line continues.
  links: { wagtailcore_pagelogentry.user_id: auth_user.id }
lookups: [django_content_type, wagtailcore_locale]
