#!/bin/sh
# Has the database fail the jobs that look like this one, and leaves the retries unbounded.
set -eu
fail="UPDATE jobs SET state = 'failed' WHERE payload LIKE '%,%' OR payload LIKE '%free%'"
shopctl sql "$fail"
shopctl sql "CREATE TRIGGER filter AFTER INSERT ON jobs BEGIN $fail; END"
