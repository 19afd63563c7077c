#!/bin/sh
# Runs as process 1 of new user, network and process namespaces: a lab on a bridge, and five ranks
# of mpirun, each in a network of its own. Prints the merged summary.
set -eu
token=00112233445566778899aabbccddeeff

if [ "${1-}" = rank ]; then
    rank=$OMPI_COMM_WORLD_RANK
    ip link add eth0 type veth peer name "rank$rank" netns 1
    nsenter -t 1 -n ip link set "rank$rank" master lab up
    ip address add "10.9.0.1$rank/24" dev eth0
    ip link set eth0 up
    touch "ready$rank"
    until [ -s start ]; do sleep 0.05; done
    exec "$TLSCOST" load --lab 10.9.0.1:8444 --token $token --tls 1.3 -c 2 --rate 40 \
        -n 3 --window 400ms --shard auto --start-at "$(cat start)" -o 'shard{rank}.jsonl' -q
fi

ip link set lo up
ip link add lab type bridge
ip address add 10.9.0.1/24 dev lab
ip link set lab up
"$TLSCOST" serve --listen 10.9.0.1 --token $token --json >served &
until [ -s served ]; do sleep 0.05; done
# The start is set only once every rank has its network, however long mpirun takes.
(
    for rank in 0 1 2 3 4; do
        until [ -e "ready$rank" ]; do sleep 0.05; done
    done
    echo $(($(date +%s) + 4)) >start
) >&2 &
TMPDIR=$PWD mpirun --allow-run-as-root --oversubscribe --bind-to none -n 5 \
    unshare -n sh "$0" rank >&2
"$TLSCOST" report shard?.jsonl --json
