package tenant

// Problem is one thing wrong with a document.
type Problem struct {
	// Path leads to the value, as in "origin_groups.web.origins[0].url". It is
	// empty for the document as a whole.
	Path string `json:"path,omitempty"`
	// Message reads "what is wrong; the fix", and never quotes a secret.
	Message string `json:"message"`
}
