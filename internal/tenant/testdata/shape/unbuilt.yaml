name: a
critical: true
origins: [{url: "http://a", zone: eu-1}]
