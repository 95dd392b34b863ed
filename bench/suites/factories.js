// The one factory of the benchmark's app. The endpoint and the hand-written fixture both call it.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

export const users = new Map();

/** Waits for as many milliseconds as this environment variable says. */
export async function pause(variable) {
  const milliseconds = Number(process.env[variable]);
  if (milliseconds > 0) await sleep(milliseconds);
}

export async function createUser({ email }) {
  await pause("UP_MS");
  const user = { id: randomUUID(), email };
  users.set(user.id, user);
  return user;
}

export async function removeUser({ id }) {
  await pause("DOWN_MS");
  users.delete(id);
}
