"""The peer of `bench/database.py`: the real Python SDK, with factories on Django's ORM. It is a WSGI app."""

import os
from typing import Any

import django
from autonoma.factory import define_factory
from autonoma.types import HandlerConfig
from autonoma_django import create_django_handler
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import models
from django.urls import path
from pydantic import BaseModel, ConfigDict

settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    # libpq's own variables give the rest. The connection is kept, which is Django's fastest setting.
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "small", "CONN_MAX_AGE": None}},
)
django.setup()


class Shop(models.Model):
    name = models.CharField(max_length=100)

    class Meta:
        app_label, db_table = "shop", "shops"


class User(models.Model):
    email = models.CharField(max_length=100, unique=True)
    shop = models.ForeignKey(Shop, models.CASCADE)

    class Meta:
        app_label, db_table = "shop", "users"


class Order(models.Model):
    cents = models.IntegerField()
    user = models.ForeignKey(User, models.CASCADE)

    class Meta:
        app_label, db_table = "shop", "orders"


class Item(models.Model):
    name = models.CharField(max_length=100)
    order = models.ForeignKey(Order, models.CASCADE)

    class Meta:
        app_label, db_table = "shop", "items"


class Record(BaseModel):
    model_config = ConfigDict(extra="allow")


def factory(model: type[models.Model]) -> object:
    """The SDK calls a factory inside an event loop, where Django's ORM may not be used directly."""

    async def create(record: Record, _: object) -> dict[str, Any]:
        fields = record.model_dump()
        row = await model.objects.acreate(**fields)
        return {**fields, "id": row.pk}

    async def teardown(row: dict[str, Any], _: object) -> None:
        await model.objects.filter(pk=row["id"]).adelete()

    return define_factory(create=create, teardown=teardown, input_model=Record)


config = HandlerConfig(
    scope_field="shop_id",
    shared_secret=os.environ["SETPIECE_SDK_SECRET"],
    signing_secret=os.urandom(16).hex(),
    factories={model._meta.db_table: factory(model) for model in [Shop, User, Order, Item]},
    auth=lambda user, _: {},
)
urlpatterns = [path("", create_django_handler(config))]
application = get_wsgi_application()
