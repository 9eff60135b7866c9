name: a
actions: {}
critical: true
origins: [{url: "http://a", zone: eu-1}]
rule_sets: {site: {then: {action: experiment}}}
