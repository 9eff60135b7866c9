%YAML 1.2
---
---
# Only a comment.
---
template: app
origins: [http://10.0.0.7:8080]
...
--- {name: acme, from: app, domains: [shop.acme.example], routes: []}
--- # This one takes the file's name.
routes:
  - respond:
      body: |
        above
        ---
        below
---
