x-server: &server
  image: ordeal-example/consul:local
  command:
    - consul
    - agent
    - -server
    - -bootstrap-expect=3
    - -data-dir=/data
    - -client=0.0.0.0
    - -retry-join=one
    - -retry-join=two
    - -retry-join=three
    - -retry-interval=1s
    - -hcl=disable_update_check=true performance{raft_multiplier=1}
    - -hcl=autopilot{cleanup_dead_servers=${CLEANUP_DEAD_SERVERS:-true}}
  dns_opt: ["timeout:1", "attempts:1"]

services:
  one:
    <<: *server
    ports: ["127.0.0.1:18500:8500"]
    volumes: ["one:/data"]
  two:
    <<: *server
    volumes: ["two:/data"]
  three:
    <<: *server
    volumes: ["three:/data"]

volumes:
  one:
  two:
  three:
