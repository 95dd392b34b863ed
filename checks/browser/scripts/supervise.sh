#!/bin/sh
# Runs a browser for as long as Setpiece lives, and then removes its profile.
# The arguments are the profile's folder, and then the browser's command line.
# Standard input is the DevTools socket. Standard output is a socket that closes when Setpiece ends, however it ends.
profile=$1
shift

# The browser reads commands from descriptor 3, and answers on 4.
exec 3<&0 4>&0 </dev/null
"$@" >/dev/null &
browser=$!
# With these copies closed, Setpiece notices if the browser ends first.
exec 3<&- 4>&-

read -r _ <&1
kill -s KILL "$browser"
wait
# The browser's helpers may go on writing to the profile for a moment.
trap '' TERM
kill -s TERM 0
rm -rf "$profile" || { sleep 1 && rm -rf "$profile"; }
kill -s KILL 0
