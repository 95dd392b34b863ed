CREATE TABLE customers (name TEXT NOT NULL, test_run TEXT NOT NULL);
CREATE TABLE charges (order_id TEXT NOT NULL, cents INTEGER NOT NULL);
CREATE TABLE jobs (
  number INTEGER PRIMARY KEY,
  order_id TEXT NOT NULL,
  payload TEXT NOT NULL,
  state TEXT NOT NULL DEFAULT 'queued',
  attempts INTEGER NOT NULL DEFAULT 0
);
