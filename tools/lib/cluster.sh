# shellcheck shell=bash disable=SC2034  # the scripts that source this use its variables
# The addresses of a cluster, whose network is joined to no other.

hub_address=192.0.2.1
s3_address=192.0.2.2 # its own, so that a host can lose the bucket and keep its clients
proxy_address=127.0.0.1:8749
gateway_port=8750

host_address() { echo "192.0.2.$((10 + $1))"; }
