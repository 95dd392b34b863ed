// The shop's SQLite database. It is in memory, unless SHOP_DATABASE names a file.

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import Database from "libsql";

/** @typedef {{ id: string, [field: string]: unknown }} Row */

const database = new Database(process.env.SHOP_DATABASE ?? ":memory:");
database.exec("pragma foreign_keys = on; pragma journal_mode = wal; pragma synchronous = normal; pragma busy_timeout = 5000");
database.exec(readFileSync(new URL("schema.sql", import.meta.url), "utf8"));

/**
 * @param {string} sql
 * @param {unknown[]} values
 */
const select = (sql, ...values) => /** @type {Row[]} */ (database.prepare(sql).all(values));

/**
 * @param {string} table
 * @param {Record<string, unknown>} record Its names come from the factory's schema, and never from a request.
 */
export function insert(table, record) {
  const row = { id: randomUUID(), ...record };
  const columns = Object.keys(row);
  const values = Object.values(row).map((value) => (typeof value === "boolean" ? Number(value) : value));
  database.prepare(`insert into ${table} (${columns}) values (${columns.map(() => "?")})`).run(values);
  return row;
}

/**
 * A teardown may be sent twice, so a missing row is no error.
 * @param {string} table
 * @param {string} id
 */
export function remove(table, id) {
  database.prepare(`delete from ${table} where id = ?`).run([id]);
}

/**
 * @param {string} email
 * @param {string} password
 */
export const findUser = (email, password) => select("select * from users where email = ? and password = ?", email, password).at(0);

/** @param {string} userId */
export function startSession(userId) {
  const token = randomUUID();
  database.prepare("insert into sessions values (?, ?)").run([token, userId]);
  return token;
}

/** @param {string} token */
export const userOfSession = (token) => select("select users.* from users join sessions on userId = id where token = ?", token).at(0);

/** @param {string} shopId */
export function ordersOf(shopId) {
  return select("select * from orders where shopId = ? order by rowid", shopId).map((order) => ({ ...order, paid: Boolean(order.paid) }));
}

export const countRows = () => select("select id from shops union all select id from users union all select id from orders").length;
