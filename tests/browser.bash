# Drives headless Chromium on a lab's head, through ChromeDriver. It ends with the lab.

DRIVER=http://127.0.0.1:9515

# webdriver PATH [JSON]: prints the reply's value.
webdriver() {
    local reply
    reply=$(on_head curl --silent --show-error --fail-with-body --noproxy '*' \
        ${2:+--data-binary "$2"} "$DRIVER$1") || {
        echo "$reply" >&2
        return 1
    }
    jq -rc .value <<<"$reply"
}

browser_start() {
    local capabilities
    drover lab exec --dir "$LAB" -- env HOME="$BATS_FILE_TMPDIR" chromedriver --port=9515 \
        >"$BATS_FILE_TMPDIR/driver.log" 2>&1 3>&- &
    wait_until 30 webdriver /status
    capabilities=$(jq -n '{capabilities: {alwaysMatch: {"goog:loggingPrefs": {browser: "SEVERE"},
        "goog:chromeOptions": {args: ["headless", "no-sandbox", "disable-gpu", "no-proxy-server",
            "disable-background-networking", "disable-component-update", "hide-scrollbars",
            "window-size=1280,1140"]}}}}')
    SESSION=/session/$(webdriver /session "$capabilities" | jq -r .sessionId)
    export SESSION
}

visit() { webdriver "$SESSION/url" "$(jq -n --arg url "$1" '{$url}')" >/dev/null; }

# evaluate EXPRESSION: in the page.
evaluate() { webdriver "$SESSION/execute/sync" "$(jq -n --arg script "return $1" '{$script, args: []}')"; }

element() {
    webdriver "$SESSION/element" "$(jq -n --arg value "$1" '{using: "css selector", $value}')" | jq -r '.[]'
}

click_once() { webdriver "$SESSION/element/$(element "$1")/click" '{}'; }

# The page may replace the element between the two calls.
click() { wait_until 30 click_once "$1"; }

# type_into SELECTOR TEXT
type_into() {
    webdriver "$SESSION/element/$(element "$1")/value" "$(jq -n --arg text "$2" '{$text}')" >/dev/null
}

# shows SELECTOR TEXT: whether a reader can see that text there.
shows() {
    local seen
    seen=$(webdriver "$SESSION/element/$(element "$1")/text")
    [[ $seen == *"$2"* ]] || {
        echo "'$2' is not in: $seen" >&2
        return 1
    }
}

browser_errors() { webdriver "$SESSION/se/log" '{"type": "browser"}' | jq -r '.[].message'; }

# screenshot NAME: into the folder $SCREENSHOTS, if that is set.
screenshot() { [[ -z ${SCREENSHOTS:-} ]] || webdriver "$SESSION/screenshot" | base64 -d >"$SCREENSHOTS/$1.png"; }
