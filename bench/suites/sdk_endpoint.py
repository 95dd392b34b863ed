"""The factories behind the Python SDK. A GET counts the rows."""

import os
from asyncio import to_thread

import uvicorn
from autonoma.factory import define_factory
from autonoma.types import HandlerConfig
from autonoma_fastapi import create_fastapi_handler
from factories import create_user, remove_user, users
from fastapi import FastAPI
from pydantic import BaseModel


class User(BaseModel):
    email: str


async def create(record: User, _: object) -> dict[str, str]:
    return await to_thread(create_user, record.email)


async def teardown(row: dict[str, str], _: object) -> None:
    await to_thread(remove_user, row)


config = HandlerConfig(
    scope_field="id",
    shared_secret=os.environ["SETPIECE_SDK_SECRET"],
    signing_secret="known-to-the-endpoint-alone",
    factories={"User": define_factory(create=create, teardown=teardown, input_model=User)},
    auth=lambda user, _: {"cookies": [{"name": "session", "value": user and user["id"]}]},
)
app = FastAPI()
app.include_router(create_fastapi_handler(config), prefix="/sdk")
app.add_api_route("/", lambda: len(users))
uvicorn.run(app, port=int(os.environ["PORT"]), log_level="warning")
