version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - modernize
    - nolintlint
    - unconvert
    - unparam
    - usetesting
  exclusions:
    presets:
      - std-error-handling
  settings:
    misspell:
      ignore-rules: [cancelled]
    # Imports run one way; docs/architecture.md draws the order.
    depguard:
      rules:
        model:
          files: ["**/internal/model/*.go", "!$test"]
          list-mode: lax
          allow: [drover/internal/pack]
          deny:
            - { pkg: drover/, desc: the model is the bottom layer }
        constraint:
          files: ["**/internal/constraint/*.go", "**/namespace/*.go", "!$test"]
          deny:
            - { pkg: drover/acl, desc: it is a higher layer }
            - { pkg: drover/nodepool, desc: namespaces know pools only by ID }
        domain:
          files: ["**/internal/constraint/*.go", "**/namespace/*.go", "**/acl/*.go", "**/nodepool/*.go", "**/ledger/*.go", "!$test"]
          deny:
            - { pkg: drover/internal/state, desc: the rules know nothing of storage }
        state:
          files: ["**/internal/**", "**/namespace/*.go", "**/acl/*.go", "**/nodepool/*.go", "**/ledger/*.go", "!$test"]
          deny:
            - { pkg: drover/scheduler, desc: it is a higher layer }
            - { pkg: drover/tenancy, desc: it is a higher layer }
            - { pkg: drover/agent, desc: it is a higher layer }
            - { pkg: drover/command, desc: it is a higher layer }
        core:
          files: ["**/internal/{model,constraint,state}/*.go", "**/{namespace,acl,nodepool,ledger,tenancy,scheduler}/*.go", "!$test"]
          deny:
            - { pkg: drover/agent, desc: it is a higher layer }
            - { pkg: drover/client, desc: servers and nodes share only model and wire }
            - { pkg: drover/drivers, desc: servers and nodes share only model and wire }
            - { pkg: github.com/hashicorp/raft, desc: decisions are kept apart from consensus }
            - { pkg: net/http, desc: decisions are kept apart from HTTP }
            - { pkg: github.com/hashicorp/nomad, desc: jobs are compiled once into model.Job }
        provider:
          files: ["**/nodepool/provider/**", "!$test"]
          list-mode: lax
          allow: [drover/internal/model, drover/nodepool/provider]
          deny:
            - { pkg: drover/, desc: "a provider makes machines, and knows nothing of pools or the servers" }
        server:
          files: ["**/agent/server/**", "!$test"]
          list-mode: lax
          allow: [drover/agent/server]
          deny:
            - { pkg: drover/agent, desc: it is a higher layer }
            - { pkg: github.com/hashicorp/nomad, desc: jobs are compiled once into model.Job }
        api:
          files: ["**/agent/{httpapi,inspect,login,server}/**", "!$test"]
          deny:
            - { pkg: drover/agent/config, desc: only agent reads the configuration }
            - { pkg: drover/agent/ui, desc: it is a client of the API }
            - { pkg: drover/command, desc: it is a client of the API }
            - { pkg: drover/client, desc: servers and nodes share only model and wire }
            - { pkg: drover/drivers, desc: servers and nodes share only model and wire }
        console:
          files: ["**/agent/ui/**", "!$test"]
          list-mode: lax
          allow: [drover/agent/bodies, drover/internal/jobspec, drover/internal/wire/httperr, drover/internal/wire/rest]
          deny:
            - { pkg: drover/, desc: "the console is a client of the API, and checks no rights of its own" }
        cli:
          files: ["**/command/*.go", "!**/provider/**", "!$test"]
          list-mode: lax
          allow: [drover/client/simulate, drover/command/printer, drover/internal]
          deny:
            - { pkg: drover/, desc: "the CLI is a client of the API, and builds where no agent does" }
        node:
          files: ["**/client/**", "**/drivers/**", "!$test"]
          list-mode: lax
          allow:
            - drover/client
            - drover/drivers
            - drover/internal/model
            - drover/internal/pack
            - drover/internal/pause
            - drover/internal/pki
            - drover/internal/refusal
            - drover/internal/templang
            - drover/internal/version
            - drover/internal/wire
          deny:
            - { pkg: drover/, desc: a node imports nothing of the server }
            - { pkg: github.com/hashicorp/nomad, desc: jobs are compiled once into model.Job }
        drivers:
          files: ["**/drivers/**", "!$test"]
          deny:
            - { pkg: drover/client, desc: it is a higher layer }

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [drover]
