from django.db import models


class Picture(models.Model):
    title = models.CharField(max_length=80)
    file = models.FileField()

    def __str__(self) -> str:
        return str(self.title)
