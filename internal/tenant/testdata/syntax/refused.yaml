name: a
domains: a.test
name: b
---
{"name": "é", "name": "b"}
---
name: tagged
domains: !include hosts.yaml
---
name: loop
origin_groups:
  web: &web {<<: *web}
---
name: other-document
origin_groups: {web: *web}
---
name: merge-text
<<: text
---
name: {{ customer }}
---
name: zero
origin_groups: {web: {origins: "http://a", timeout: 0s}}
---
name: lost
domains: {host: a.test, cert: missing.pem}
