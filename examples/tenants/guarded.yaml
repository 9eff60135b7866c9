# A site behind the firewall. docs/waf.md has every field.
domains: guarded.localhost
routes:
  - {paths: /*, respond: {body: "Welcome.\n"}}
  - {paths: /health, respond: {body: "ok\n"}, waf: false}
address_sets:
  office: [198.51.100.0/24, "2001:db8::/32"]
waf:
  mode: prevent # "detect" only logs
  # managed: owasp # adds the OWASP Core Rule Set
  bots: true # blocks attack tools and false crawlers
  rules:
    - name: office-only
      when:
        - {field: path, begins_with: /admin, transform: lowercase}
        - {field: client_ip, in_set: office, not: true}
      do: block
    # Past 10 a minute, a client must show that it is a browser.
    - {name: logins, when: {field: path, equals: /login}, rate: {limit: 10, per: 1m}, do: challenge}
