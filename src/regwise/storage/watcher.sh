# Started by watcher.py, which says why. The arguments are paths. Standard input brings the id of a
# process, then names of signals for it, a line each, and ends only if regwise has died.
trap '' HUP INT TERM

# To a process and all its descendants. Each is stopped first, so that it starts no more.
send() {
  kill -s STOP "$2" || return
  for child in $(cat /proc/"$2"/task/*/children); do
    # A worker of regwise has watchers of its own, whose job is still to come.
    grep -qF "$0" /proc/"$child"/cmdline || send "$1" "$child"
  done
  kill -s "$1" "$2"
  kill -s CONT "$2"
}

if read -r process; then
  while read -r signal; do
    send "$signal" "$process"
  done
  send KILL "$process"
fi
# A process that another watcher is just ending may still be writing there.
rm -rf -- "$@" || { sleep 1; rm -rf -- "$@"; }
