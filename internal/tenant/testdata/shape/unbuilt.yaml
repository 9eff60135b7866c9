name: a
rule_sets: {}
actions: {}
waf: {mode: prevent}
critical: true
origins: [{url: "http://a", zone: eu-1}]
routes:
  - cache: true
    compress: true
    rule_sets: [site]
