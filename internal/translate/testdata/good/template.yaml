template: app
origin_groups: {api: {origins: http://api}}
routes:
  - {paths: /api/*, origin_group: api}
  - {paths: /upload, domains: acme.test, origin_group: default, max_body: 1GiB}
---
{name: acme, from: app, domains: acme.test, origins: http://acme}
