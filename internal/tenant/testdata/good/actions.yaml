actions:
  short: actions.js
  long:
    code: "handler = e => e"
    on_error: fail
    hooks: response
    timeout: 5ms
    versions: {header: X-Canary, value: 1, file: actions.js}
kv: {text: hello, number: 0.10, truth: yes, empty: "", "404": {value: gone}, file: {file: actions.js}}
secrets: {pin: 0042, key: {file: switches.secret}}
rule_sets: {site: {then: {action: short}}}
