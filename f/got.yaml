name: shop
domains:
  - host: shop.example.com
    cert: |
      -----BEGIN CERTIFICATE-----
      MIIBqDCCAU6gAwIBAgIUS4LuaxTUq7h+rgXsoVJjUyOOhNwwCgYIKoZIzj0EAwIw
      GzEZMBcGA1UEAwwQc2hvcC5leGFtcGxlLmNvbTAeFw0yNjEyMjUxNTIxNTlaFw0y
      NzAxMjQxNTIxNTlaMBsxGTAXBgNVBAMMEHNob3AuZXhhbXBsZS5jb20wWTATBgcq
      hkjOPQIBBggqhkjOPQMBBwNCAAQyGMlVNH3Pazdohgd0NQuP3rmE8n0YUYKQXML4
      1mvv7fdw59O9xuQ8O9E3JY5awjITQuw3OrgB8W8BMq5VbHEno3AwbjAdBgNVHQ4E
      FgQU7pMbG4jPvl27Mx6jMaNn8oOgGZMwHwYDVR0jBBgwFoAU7pMbG4jPvl27Mx6j
      MaNn8oOgGZMwDwYDVR0TAQH/BAUwAwEB/zAbBgNVHREEFDASghBzaG9wLmV4YW1w
      bGUuY29tMAoGCCqGSM49BAMCA0gAMEUCIQDk8yvh5R5ox/2eXUocz1sUaL8KlV8c
      DrjAQQvTfGJ2DQIgE4fkCOUKh3aXsk7xw790SK3UkJ0/Rew3ZfbHljcX72Q=
      -----END CERTIFICATE-----
    key: redacted:sha256:2581f6ea7dabf7ba8349c1c9cb5f3d55
  - shop.test
routes:
  - respond:
      body: b
