version: "2"

run:
  build-tags: [e2e]
  relative-path-mode: cfg

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  exclusions:
    presets: [comments, std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true

    # Imports run down this table or along a row, never up. A package that is
    # not listed shares its parent's row.
    #
    #   cmd
    #   deploy
    #   body
    #   body/endpoint  body/console  body/pulse
    #   body/operator  body/tools  body/downstream
    #   body/gate
    #   body/auth  body/config
    #   watcher/watchdog  watcher/witness  watcher/watchtower
    #   ledger/audit  ledger/reconcile
    #   ledger
    #   ledger/verify  ledger/passkey
    #   ledger/record  ledger/internal/spread
    #   watcher
    #   checkpoint  policy
    #
    # In a lax rule, "allow" lists the exceptions to "deny".
    depguard:
      rules:
        below-cmd:
          files: [$all, "!${base-path}/cmd/**"]
          deny: [{pkg: verax/cmd, desc: &up "imports run down the table in .golangci.yml, never up"}]
        below-deploy:
          files: [$all, "!${base-path}/cmd/**", "!${base-path}/deploy/**"]
          deny: [{pkg: verax/deploy, desc: *up}]
        below-body:
          files: [$all, "!${base-path}/cmd/**", "!${base-path}/deploy/**", "!${base-path}/body/**"]
          deny: [&body {pkg: verax/body, desc: *up}]
        endpoint-row:
          list-mode: lax
          files: ["${base-path}/body/endpoint/**", "${base-path}/body/console/**", "${base-path}/body/pulse/**"]
          deny: [*body]
          allow:
            [verax/body/endpoint, verax/body/console, verax/body/pulse,
             verax/body/operator, verax/body/tools, verax/body/downstream,
             verax/body/gate, verax/body/auth, verax/body/config]
        operator-row:
          list-mode: lax
          files: ["${base-path}/body/operator/**", "${base-path}/body/tools/**", "${base-path}/body/downstream/**"]
          deny: [*body]
          allow:
            [verax/body/operator, verax/body/tools, verax/body/downstream,
             verax/body/gate, verax/body/auth, verax/body/config]
        gate-row:
          list-mode: lax
          files: ["${base-path}/body/gate/**"]
          deny: [*body]
          allow: [verax/body/gate, verax/body/auth, verax/body/config]
        auth-row:
          list-mode: lax
          files: ["${base-path}/body/auth/**", "${base-path}/body/config/**"]
          deny: [*body]
          allow: [verax/body/auth, verax/body/config]
        ledger-rows:
          files: ["${base-path}/ledger/**"]
          deny:
            - &watchdog {pkg: verax/watcher/watchdog, desc: *up}
            - &witness {pkg: verax/watcher/witness, desc: *up}
            - &watchtower {pkg: verax/watcher/watchtower, desc: *up}
        below-audit:
          files: ["${base-path}/ledger/**", "!${base-path}/ledger/audit/**", "!${base-path}/ledger/reconcile/**"]
          deny: [{pkg: verax/ledger/audit, desc: *up}, {pkg: verax/ledger/reconcile, desc: *up}]
        verify-row:
          list-mode: lax
          files: ["${base-path}/ledger/verify/**", "${base-path}/ledger/passkey/**"]
          deny: [&ledger {pkg: verax/ledger, desc: *up}]
          allow: [verax/ledger/verify, verax/ledger/passkey, verax/ledger/record, verax/ledger/internal/spread]
        record-row:
          list-mode: lax
          files: ["${base-path}/ledger/record/**"]
          deny: [*ledger]
          allow: [verax/ledger/record]
        watcher-row:
          files:
            - "${base-path}/watcher/**"
            - "!${base-path}/watcher/watchdog/**"
            - "!${base-path}/watcher/witness/**"
            - "!${base-path}/watcher/watchtower/**"
          deny: [*watchdog, *witness, *watchtower, *ledger]
        bottom-row:
          files: ["${base-path}/checkpoint/**", "${base-path}/policy/**"]
          deny: [*ledger, {pkg: verax/watcher, desc: *up}]

        watchers-stand-apart:
          list-mode: lax
          files: ["${base-path}/watcher/**", "${base-path}/cmd/verax-watch*/**"]
          deny:
            - {pkg: verax/body, desc: a watcher shares no code with the body that it watches}
            - {pkg: verax/ledger, desc: a watcher never opens the ledger}
          allow: [verax/ledger/verify, verax/ledger/passkey, verax/ledger/record]
        watchtower-never-pauses:
          files: ["${base-path}/watcher/watchtower/**", "${base-path}/cmd/verax-watchtower/**"]
          deny:
            - {pkg: verax/watcher/pause, desc: &reports a remote watcher only reports}
            - {pkg: verax/watcher/watchdog, desc: *reports}
        gate-knows-no-transport:
          files: ["${base-path}/body/gate/**"]
          deny:
            - {pkg: net/http, desc: &http the gate knows no HTTP}
            - {pkg: github.com/go-chi, desc: *http}
            - {pkg: github.com/mark3labs/mcp-go, desc: the gate knows no MCP}
        store-knows-no-gate:
          files: ["${base-path}/ledger/*.go"]
          deny: [{pkg: verax/policy$, desc: the ledger knows no gate concepts}]

        jwx-stays-in-auth:
          files: [$all, "!${base-path}/body/auth/**"]
          deny: [{pkg: github.com/lestrrat-go/jwx, desc: tokens are the job of body/auth alone}]
        rig-is-for-tests:
          files: [$all, "!$test", "!${base-path}/cmd/internal/rig/**"]
          deny: [{pkg: verax/cmd/internal/rig, desc: only tests import the rig}]
