name: anchors
domains: &hosts [a.test, b.test]
origin_groups:
  eu: &base
    origins: &servers [http://eu.internal]
    timeout: 10s
    retries: 1
  us:
    timeout: 20s
    <<: *base
  asia:
    <<: [{retries: 5}, *base]
    origins: *servers
routes: [{domains: *hosts, origin_group: eu}]
