/* The lab's network: one switch with the head's addresses, and a port for each node's interface. */
#pragma once
#include "lab/lab.h"

struct port_name {
    char text[16];
};

struct port_name wiring_port_name(const struct node_config *node, size_t interface);

/* In the lab's network namespace: */
int wiring_make_switch(const struct lab *lab, struct error *err);
/* Makes the node's ports, still down: taps, or veths that end in the namespace at `namespace`. */
int wiring_add_ports(const struct lab *lab, const struct node_config *node, const char *namespace,
                     struct error *err);
int wiring_set_ports(const struct node_config *node, bool up, struct error *err);
int wiring_remove_ports(const struct node_config *node, struct error *err);

/* In a new network namespace, before it gets interfaces, and then after: */
void wiring_quiet_ipv6(void);
int wiring_configure_node(const struct node_config *node, struct error *err);
