[private]
default:
    @just --list --unsorted

# See the whole story, against a built-in sample shop
demo:
    cargo run --quiet --bin setpiece -- demo

# Run every test
test:
    scripts/test

# Run the formatters' checks, the linters and the type checkers
lint:
    scripts/lint

# Rewrite docs/openapi.json from the routes
openapi:
    UPDATE_OPENAPI=1 cargo test --workspace --test it the_checked_in_description

# Build the release archive, the npm package and the wheel in dist/
dist:
    scripts/dist

# Check the guarantees under kills, locks, slow links and clock steps
chaos *args:
    cargo build --release --workspace
    target/release/chaos {{ args }}

# Upgrade from a release (a commit, or a folder of binaries) that has calls in flight
upgrade release="9b87006":
    scripts/upgrade hand-over {{ quote(release) }}

# Record what a release stores, as fixtures for the upgrade test
upgrade-record release name=release:
    scripts/upgrade record {{ quote(release) }} {{ quote(name) }}

# Run contracts, browser stories and crawls against a real Django and a real Gitea
web-apps:
    scripts/web-apps

# Try every bundled drill with its reference repair and with each of its shortcuts
drills *args:
    cargo build --workspace
    target/debug/setpiece drill test --all {{ args }}

# Try the built-in endpoint on real schemas from Debian's packages
schemas *args:
    scripts/schemas {{ args }}

# Take Wagtail and better-auth from `setpiece init` to a database that is as before
real-apps *apps:
    scripts/real-apps {{ apps }}

# Measure throughput and latency
bench *args:
    python3 bench/run.py {{ args }}
