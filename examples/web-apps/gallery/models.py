from django.conf import settings
from django.db import models


class Picture(models.Model):
    title = models.CharField(max_length=80)
    file = models.FileField()
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE, editable=False)

    def __str__(self) -> str:
        return str(self.title)
