# A wildcard answers for names that no tenant claims exactly. Quote it: to YAML,
# a bare * begins an alias.
#
#   curl http://anything.preview.localhost:8080/
name: wildcard
domains: ["*.preview.localhost"]
routes:
  - paths: ["/*"]
    respond: {status: 200, body: "Any name under preview.localhost arrives here.\n"}
