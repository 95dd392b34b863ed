"""A Django project of one app: Django's own admin site for pictures, and a list of them in pages."""
