# Written by `drover lab up`, which replaces it each time.
version: 1
cluster: fixture
networks:
  mgmt: {subnet: 10.10.0.0/16, head: 10.10.0.1, boot: true}
nodes:
  n[1-2]:
    hardware: {cores: 4, memory: 4G}
    interfaces:
      eth0: {network: mgmt, address: 10.10.1.1, mac: ['02:d0:00:00:00:01', '02:d0:00:00:00:02']}
  spare:
    image: data
    interfaces:
      eth0: {network: mgmt, address: 10.10.2.1, mac: ['02:d0:00:00:00:03']}
    hardware: {cores: 4, memory: 8192M}
partitions:
  main:
    nodes: n[1-2]
    default: true
    charge: {core: 3600}
  free:
    nodes: n[1-2]
    charge: {core: 0}
accounts:
  physics: {users: [user1], quota: 1000000, period: life}
