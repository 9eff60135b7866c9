name: a
rule_sets: {}
actions: {}
waf: {mode: prevent}
limits: {connections: 1}
fault: crash_on_load
critical: true
origins: [{url: "http://a", zone: eu-1}]
routes:
  - cache: true
    compress: true
    rule_sets: [site]
    fault: crash
