package tenant

// TLSPolicy is what a domain asks of its clients' TLS.
type TLSPolicy struct {
	MinVersion         string              `json:"min_version,omitempty" aka:"minimum_version,minimum_tls_version,min_tls_version,version,protocols" doc:"The oldest TLS version that is accepted: 1.2 or 1.3. Default: 1.2."`
	CipherSuites       []string            `json:"cipher_suites,omitzero" aka:"ciphers,suites" doc:"The suites of TLS 1.2 that are accepted, by their IANA or OpenSSL names. Default: ECDHE with AES-GCM or ChaCha20."`
	HSTS               *HSTS               `json:"hsts,omitempty" noun:"HSTS settings" aka:"strict_transport_security" doc:"Sends Strict-Transport-Security with every HTTPS response: true, or settings."`
	ClientCertificates *ClientCertificates `json:"client_certificates,omitempty" noun:"client certificate settings" aka:"client_auth,client_ca,client_cert,client_certs,mtls,mutual_tls,ca" doc:"Asks clients for a certificate: the CAs to trust, or settings."`
}

// HSTS is a Strict-Transport-Security header.
type HSTS struct {
	Enabled           *bool  `json:"enabled,omitempty" short:"true" doc:"Set to false to send no header."`
	MaxAge            string `json:"max_age,omitempty" doc:"How long browsers insist on HTTPS: seconds, or a duration such as 24h or 180d. Default: 365d."`
	IncludeSubdomains bool   `json:"include_subdomains,omitempty" aka:"subdomains" doc:"Has browsers insist on HTTPS for every name below the domain too."`
	Preload           bool   `json:"preload,omitempty" doc:"Consents to the domain's place on browsers' preload lists."`
}

// ClientCertificates says which certificates clients must show.
type ClientCertificates struct {
	// CA and CRL are PEM text.
	CA    string   `json:"ca,omitempty" short:"true" pem:"public" aka:"cas,client_ca,trusted_ca,ca_file" doc:"The CAs that issue clients' certificates: PEM text or a file name."`
	Mode  string   `json:"mode,omitempty" oneof:"required,optional,required_unverified,passthrough" aka:"verify,require,required" doc:"required: a verified certificate. optional: verified if there is one. required_unverified: any certificate. passthrough: any or none. Default: required."`
	Names []string `json:"names,omitzero" aka:"allowed_names,allow,sans,subjects" doc:"The names of which a certificate needs one, as its common name or an alternative name. Default: any."`
	CRL   string   `json:"crl,omitempty" pem:"public" aka:"crls,revoked,revocation,ocsp" doc:"The revocation lists of those CAs: PEM text or a file name."`
}
