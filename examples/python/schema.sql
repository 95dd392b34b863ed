create table if not exists shops (
  id text primary key,
  name text not null
);
create table if not exists users (
  id text primary key,
  name text not null,
  email text not null,
  -- A real app stores a hash of it.
  password text not null,
  role text not null,
  shopId text not null references shops on delete cascade
);
create table if not exists orders (
  id text primary key,
  item text not null,
  cents integer not null,
  paid boolean not null,
  shopId text not null references shops on delete cascade
);
create table if not exists sessions (
  token text primary key,
  userId text not null references users on delete cascade
);
