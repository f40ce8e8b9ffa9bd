#!/bin/sh
# A stub for ssh and another host: ssh.sh [OPTIONS] HOST COMMAND...
# The command gets an empty environment, and a name, clocks and mounts of its own. HOST.sh beside the script can set those up.
while [ "${1#-}" != "$1" ]; do shift; done
host=$1
shift
setup=$(dirname "$0")/$host.sh
[ "$(id -u)" = 0 ] || as_user=--map-root-user
ahead=$(sed -n 's/^# seconds ahead: //p' "$setup")
exec env -i PATH=/usr/bin:/bin HOME="$HOME" unshare $as_user --uts --mount --time --monotonic "${ahead:-0}" --fork \
    sh -c "hostname $host; . '$setup'; $*"
