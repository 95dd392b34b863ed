"""The SDK endpoint, which makes users. The SDK runs an event loop, so Django's async calls are used."""

import os
from typing import Any

from autonoma.factory import define_factory
from autonoma.types import AuthContext, FactoryContext, HandlerConfig
from autonoma_django import create_django_handler
from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from pydantic import BaseModel

Row = dict[str, Any]


class NewUser(BaseModel):
    username: str


async def create_user(new: NewUser, _: FactoryContext) -> Row:
    user = await User.objects.acreate_superuser(new.username)
    return {"id": user.id, "username": user.username}


async def remove_user(row: Row, _: FactoryContext) -> None:
    """The user's pictures and history go with the user. Sessions have no key that leads to one."""
    await User.objects.filter(id=row["id"]).adelete()
    async for session in Session.objects.all():
        if session.get_decoded().get(auth.SESSION_KEY) == str(row["id"]):
            await session.adelete()


async def log_in(row: Row | None, _: AuthContext) -> Row:
    if row is None:
        return {}
    user = await User.objects.aget(id=row["id"])
    session = SessionStore()
    session[auth.SESSION_KEY] = str(user.id)
    session[auth.BACKEND_SESSION_KEY] = settings.AUTHENTICATION_BACKENDS[0]
    session[auth.HASH_SESSION_KEY] = user.get_session_auth_hash()
    await session.acreate()
    return {"cookies": [{"name": settings.SESSION_COOKIE_NAME, "value": session.session_key, "httpOnly": True}]}


endpoint = create_django_handler(
    HandlerConfig(
        scope_field="owner",
        shared_secret=os.environ["AUTONOMA_SHARED_SECRET"],
        signing_secret=os.environ["AUTONOMA_SIGNING_SECRET"],
        factories={"User": define_factory(create=create_user, teardown=remove_user, input_model=NewUser)},
        auth=log_in,
    )
)
