PACKAGES += dnsmasq-base ipxe
