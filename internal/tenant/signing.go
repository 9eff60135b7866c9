package tenant

// Signing is how a route's URLs must be signed.
type Signing struct {
	Enabled        *bool    `json:"enabled,omitempty" short:"true" doc:"Set to false to turn the check off."`
	Keys           []string `json:"keys,omitzero" aka:"key,key_ids,signing_keys" doc:"The ids of the signing keys that count here. The first signs. Default: all."`
	ExpiresParam   string   `json:"expires_param,omitempty" aka:"expires" doc:"The name of the parameter that holds the expiry. Default: expires."`
	KeyIDParam     string   `json:"key_id_param,omitempty" aka:"key_id,key_param" doc:"The name of the parameter that holds the key's id. Default: keyId."`
	SignatureParam string   `json:"signature_param,omitempty" aka:"signature" doc:"The name of the parameter that holds the signature. Default: signature."`
	In             []string `json:"in,omitzero" aka:"from,source,sources" oneof:"query,header,cookie" doc:"Where the parameters may come. Default: all three."`
}

// SigningKey is a secret that signs URLs.
type SigningKey struct {
	ID         string `json:"id" aka:"name,key_id" doc:"The name by which a URL says which key signed it."`
	Secret     string `json:"secret,omitempty" secret:"true" aka:"key,value" doc:"The secret: text of at least 16 bytes."`
	SecretFile string `json:"secret_file,omitempty" into:"secret" aka:"file,key_file" doc:"A file that holds the secret."`
}
