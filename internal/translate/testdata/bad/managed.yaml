name: settings
domains: a.test
origins: http://origin.test
waf:
  managed:
    rule_set: owsap
    paranoia: 3
    log_paranoia: 2
    body_limit: 9MiB
    oversize: reject
    methods: [GET POST]
    content_types: ["text/html; charset=utf-8", json]
---
name: adjustments
domains: b.test
origins: http://origin.test
waf:
  managed:
    overrides:
      - {rules: sql_injection, do: disabled}
      - {rules: ["942100,942110", 942199-942100, 949110], do: log}
      - {do: off}
      - {rules: xss}
      - {rules: xss, do: off, when: {field: body, contains: a}}
    exclusions:
      - {field: RequestCookieNames, name: a}
      - {name: a}
      - {field: path, name: /a}
      - {field: header, name: a, contains: b}
      - {field: cookie, name: "*"}
      - {field: cookie, name: [], rules: []}
