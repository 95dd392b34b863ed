from django.conf import settings
from django.contrib import admin
from django.db.models import QuerySet
from django.forms import ModelForm
from django.http import HttpRequest

from gallery.models import Picture


@admin.register(Picture)
class PictureAdmin(admin.ModelAdmin):
    """Each user sees only their own pictures, so that several tests can run at once."""

    search_fields = ["title"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Picture]:
        return Picture.objects.filter(owner=request.user)

    def save_model(self, request: HttpRequest, obj: Picture, form: ModelForm, change: bool) -> None:
        obj.owner = request.user
        obj.save()
        # A bug to switch on, for seeing a story fail. The user is still told that the picture was added.
        if (settings.DATA / "lose-pictures").exists():
            Picture.objects.filter(id=obj.id).delete()
