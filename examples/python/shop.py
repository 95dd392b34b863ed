"""A small shop on FastAPI, with an SDK endpoint at /api/autonoma. Its rows are in SQLite."""

import os
import secrets
import sqlite3
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

from autonoma.factory import define_factory
from autonoma.types import AuthContext, FactoryDefinition, HandlerConfig
from autonoma_fastapi import create_fastapi_handler
from fastapi import Cookie, Depends, FastAPI, HTTPException, Response
from pydantic import BaseModel

Row = dict[str, Any]

sqlite3.register_converter("boolean", lambda stored: stored == b"1")
# The database is in memory, unless SHOP_DATABASE names a file.
database = sqlite3.connect(
    os.environ.get("SHOP_DATABASE", ":memory:"),
    detect_types=sqlite3.PARSE_DECLTYPES,
    isolation_level=None,
    check_same_thread=False,
)
database.row_factory = sqlite3.Row
database.executescript("pragma foreign_keys = on; pragma journal_mode = wal; pragma synchronous = normal")
database.executescript(Path(__file__).with_name("schema.sql").read_text())


class Shop(BaseModel):
    name: str


class User(BaseModel):
    name: str
    email: str
    password: str
    role: str
    shopId: str


class NewOrder(BaseModel):
    item: str
    cents: int
    paid: bool = False


class Order(NewOrder):
    shopId: str


class Credentials(BaseModel):
    email: str
    password: str


def select(sql: str, *values: object) -> list[Row]:
    return [dict(row) for row in database.execute(sql, values)]


def insert(table: str, record: BaseModel) -> Row:
    row = {"id": str(uuid4()), **record.model_dump()}
    database.execute(f"insert into {table} ({', '.join(row)}) values (:{', :'.join(row)})", row)
    return row


def remove(table: str, row_id: str) -> None:
    """A teardown may be sent twice, so a missing row is no error. Orders that a test placed go with their shop."""
    database.execute(f"delete from {table} where id = ?", [row_id])


def start_session(user: Row) -> str:
    token = secrets.token_urlsafe()
    database.execute("insert into sessions values (?, ?)", [token, user["id"]])
    return token


def factory(table: str, model: type[BaseModel]) -> FactoryDefinition:
    return define_factory(
        create=lambda record, _: insert(table, record),
        teardown=lambda row, _: remove(table, row["id"]),
        input_model=model,
    )


def log_in(user: Row | None, _: AuthContext) -> Row:
    if user is None:
        return {}
    session = start_session(user)
    return {
        "cookies": [{"name": "session", "value": session, "httpOnly": True, "sameSite": "lax"}],
        "credentials": {"email": user["email"], "password": user["password"]},
    }


config = HandlerConfig(
    scope_field="shopId",
    shared_secret=os.environ["AUTONOMA_SHARED_SECRET"],
    signing_secret=os.environ["AUTONOMA_SIGNING_SECRET"],
    factories={"Shop": factory("shops", Shop), "User": factory("users", User), "Order": factory("orders", Order)},
    auth=log_in,
)
app = FastAPI(title="Sample shop")
app.include_router(create_fastapi_handler(config), prefix="/api/autonoma", include_in_schema=False)


@app.post("/login", include_in_schema=False)
async def log_in_with_password(given: Credentials, response: Response) -> None:
    users = select("select * from users where email = ? and password = ?", given.email, given.password)
    if not users:
        raise HTTPException(401, "Wrong address or password")
    response.set_cookie("session", start_session(users[0]), httponly=True)


async def current_user(session: Annotated[str, Cookie()] = "") -> Row:
    users = select("select users.* from users join sessions on userId = id where token = ?", session)
    if not users:
        raise HTTPException(401, "Not logged in")
    return users[0]


Visitor = Annotated[Row, Depends(current_user)]


@app.get("/me")
async def me(user: Visitor) -> Row:
    return {key: value for key, value in user.items() if key != "password"}


@app.get("/orders")
async def list_orders(user: Visitor) -> list[Row]:
    return select("select * from orders where shopId = ? order by rowid", user["shopId"])


async def current_owner(user: Visitor) -> Row:
    if user["role"] != "owner":
        raise HTTPException(403, "Only the owner may do that")
    return user


async def own_order(order_id: str, user: Visitor) -> Row:
    orders = select("select * from orders where id = ? and shopId = ?", order_id, user["shopId"])
    if not orders:
        raise HTTPException(404, "No such order")
    return orders[0]


Owner = Annotated[Row, Depends(current_owner)]
OwnOrder = Annotated[Row, Depends(own_order)]


@app.post("/orders", status_code=201)
async def place_order(new: NewOrder, owner: Owner) -> Row:
    return insert("orders", Order(**new.model_dump(), shopId=owner["shopId"]))


@app.get("/orders/{order_id}")
async def get_order(order: OwnOrder) -> Row:
    return order


@app.put("/orders/{order_id}")
async def change_order(order: OwnOrder, new: NewOrder, _: Owner) -> Row:
    order.update(new.model_dump())
    database.execute("update orders set item = :item, cents = :cents, paid = :paid where id = :id", order)
    return order


@app.delete("/orders/{order_id}", status_code=204)
async def delete_order(order: OwnOrder, _: Owner) -> None:
    # A bug to switch on, for seeing a contract fail.
    if not os.environ.get("FORGET_TO_DELETE"):
        remove("orders", order["id"])


@app.get("/rows")
async def count_rows() -> int:
    """For watching data come and go."""
    return len(select("select id from shops union all select id from users union all select id from orders"))
