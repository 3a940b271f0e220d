version: 1
cluster: fuzz
admins: {users: [ada], groups: [wheel]}
networks:
  mgmt: {subnet: 10.1.0.0/16, head: 10.1.0.1, boot: true, dns: [10.1.0.1]}
  data: {subnet: 10.2.0.0/24, mtu: 9000}
profiles:
  plain: &plain
    image: os
    kernel_args: [quiet]
    vars: {site: north}
    sysctl: {vm.swappiness: 1}
    hardware: {cores: 8, memory: 16G}
    mounts:
      /home: {source: "10.1.0.1:/home", type: nfs, options: "vers=4.2"}
  fat:
    <<: *plain
    features: [big]
nodes:
  c[01-04]:
    profiles: [plain]
    interfaces:
      eth0: {network: mgmt, address: 10.1.1.1}
      eth1: {}
      eth2: {}
      bond0: {bond: [eth1, eth2], network: data, address: 10.2.0.10}
  big1:
    profiles: [fat]
    interfaces: {eth0: {network: mgmt, address: 10.1.2.1, mac: "02:00:00:00:00:01"}}
partitions:
  all: {nodes: "c[01-04],big1", default: true, max_time: 2d, charge: {core: 1.5}}
  spare: {nodes: "c[03-04]", tier: 0, preemptible: true, grace: 30s, per_user: {running: 2}}
accounts:
  optics: {users: [ada], quota: 10kSU, period: month}
scheduler: {half_life: 7d, lost_after: 90s}
