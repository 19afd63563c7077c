#!/bin/sh
# Loads a lab whose address is on an interface of the kind $1, from behind a veth pair.
# $0 is tlscost. It watches with the rights of $2, root or user. Run this in a network namespace of its own.
unshare -n sleep 60 >/dev/null 2>&1 &
far=$!
trap 'kill $far $server' EXIT
while [ "$(readlink /proc/$far/ns/net)" = "$(readlink /proc/self/ns/net)" ]; do sleep 0.01; done
there() { nsenter -t $far -n "$@"; }

ip link add near type veth peer name port netns $far
ip link set near up
there ip link set port up
ours=near theirs=top
case $1 in
none) theirs=port ;;
bridge)
  there ip link add top type bridge
  there ip link set port master top
  ;;
macvlan) there ip link add top link port type macvlan ;;
vxlan)
  ip address add 198.18.1.1/24 dev near
  there ip address add 198.18.1.2/24 dev port
  ip link add tunnel type vxlan id 1 remote 198.18.1.2 dstport 4789
  there ip link add top type vxlan id 1 remote 198.18.1.1 dstport 4789
  ours=tunnel
  ;;
esac
ip address add 198.18.0.1/24 dev $ours
ip link set $ours up
there ip address add 198.18.0.2/24 dev $theirs
there ip link set $theirs up

nsenter -t $far -n "$0" serve --listen 198.18.0.2 --http-port 8080 -q >/dev/null 2>&1 &
server=$!
url='http://198.18.0.2:8080/get_response?size=500000'
for _ in $(seq 200); do
    if "$0" run "$url" -n 1 -q >/dev/null 2>&1; then break; fi
    sleep 0.05
done
[ "$2" = root ] && rights= || rights='unshare -U'
$rights "$0" load "$url" --watch $server -c 2 --rate 10 -n 1 --window 1s --json
