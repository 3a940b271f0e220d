#!/usr/bin/env bats
# The example of a site's CI, with a good image and a bad one.

load ../tests/helpers
load ../tests/images

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cat >cluster.yaml <<'END'
version: 1
networks: {mgmt: {subnet: 10.20.0.0/16, head: 10.20.0.1, boot: true}}
nodes:
  c[001-100]:
    image: site
    hardware: {cores: 128, memory: 512G}
    checks: {application: {command: [test, -e, /opt/application]}}
    interfaces: {eno1: {network: mgmt, address: 10.20.1.1}}
partitions: {batch: {nodes: "@all", default: true}}
END
    tiny_image_copy image
}

check_image() { "$BATS_TEST_DIRNAME/../examples/site-ci/check-image" cluster.yaml c001 site=image --firmware direct "$@"; }

reported() { xmllint --xpath "string($1)" junit.xml; }

@test "a good image passes, and the report has the jobs' output" {
    mkdir -p image/opt/application
    check_image --timeout 300
    prints 2 reported /testsuite/@tests
    prints 0 reported /testsuite/@failures
    reported '//testcase[2]/system-out' | grep -x c001
}

@test "an image that fails the site's check fails, and the report says why" {
    local seconds
    # Such a run lasts until its timeout, so a long one is only for a host that needs it.
    for seconds in 25 150; do
        run -1 check_image --timeout "$seconds"
        [[ $(reported //system-err) != *"c001: unhealthy"* ]] || break
    done
    prints 1 reported /testsuite/@failures
    reported //system-err | grep 'c001: unhealthy.*application'
}
