"""An endpoint on the real Python SDK, whose models are those in MODELS and take any fields."""

import os
from typing import Any
from uuid import uuid4

from autonoma.factory import define_factory
from autonoma.types import HandlerConfig
from autonoma_fastapi import create_fastapi_handler
from fastapi import FastAPI
from pydantic import BaseModel, ConfigDict

rows: set[str] = set()


class Record(BaseModel):
    model_config = ConfigDict(extra="allow")


def create(record: Record, _: object) -> dict[str, Any]:
    # A record's `mark` comes back only inside its id, so a test can tell rows apart that look alike.
    fields = record.model_dump()
    row = {**fields, "id": f"{fields.get('mark')}/{uuid4()}", "mark": None}
    rows.add(str(row["id"]))
    return row


factory = define_factory(create=create, teardown=lambda row, _: rows.discard(row["id"]), input_model=Record)
config = HandlerConfig(
    scope_field="shopId",
    shared_secret=os.environ["AUTONOMA_SHARED_SECRET"],
    signing_secret=os.environ["AUTONOMA_SIGNING_SECRET"],
    factories=dict.fromkeys(os.environ["MODELS"].split(), factory),
    auth=lambda user, _: {},
)
app = FastAPI()
app.include_router(create_fastapi_handler(config), prefix="/api/autonoma")


@app.get("/rows")
async def count_rows() -> int:
    return len(rows)
