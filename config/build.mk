PACKAGES += libyaml-dev
