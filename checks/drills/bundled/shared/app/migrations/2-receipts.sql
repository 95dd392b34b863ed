CREATE TABLE receipts (order_id TEXT NOT NULL);
