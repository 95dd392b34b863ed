// Finding the `setpiece` binary that this package carries.

const { existsSync } = require("node:fs");
const { join, resolve } = require("node:path");

function binaryPath() {
  if (process.env.SETPIECE_BINARY) return resolve(process.env.SETPIECE_BINARY);
  const platform = `${process.platform}-${process.arch}`;
  const path = join(__dirname, "..", "bin", platform, "setpiece");
  if (!existsSync(path)) {
    throw new Error(`this setpiece package has no binary for ${platform}; set SETPIECE_BINARY to one of the same version`);
  }
  return path;
}

module.exports = { binaryPath };
