package waf

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	// Masked stands for what may be a secret.
	Masked = "***"
	// maxShown bounds a name or a value.
	maxShown = 128
)

var (
	// A value is shown only if its field is among these, or is a parameter or one of openHeaders.
	openFields = []string{
		"path", "file_name", "file_extension", "host", "method", "scheme", "http_version", "tls_version", "client_ip", "socket_ip",
		"client_port", "server_port", "country", "device", "bot", "bot_name", "reputation", "asn", "body_size",
	}
	parameters  = []string{"query_param", "post_arg", "json", "arg"}
	openHeaders = []string{
		"accept", "accept-charset", "accept-encoding", "accept-language", "connection", "content-encoding", "content-length",
		"content-type", "host", "origin", "range", "transfer-encoding", "user-agent", "x-forwarded-for",
	}
)

const secretWords = `pass|pwd|\bpw\b|secret|token|key|auth|session|sig|cred|card|cvv|cvc|ssn|otp|\bpin\b|code|jwt|csrf|xsrf|nonce|cookie|bearer|saml|assertion|iban|sid\b`

type patterns struct{ name, inText, opaque *regexp.Regexp }

var secrets = sync.OnceValue(func() patterns {
	return patterns{
		name: regexp.MustCompile(`(?i)` + secretWords),
		// What follows such a name, as where a parameter holds a URL or JSON.
		inText: regexp.MustCompile(`(?is)((?:` + secretWords + `)[\w-]*["' \\]*(?:[=:]|%3D|%3A|%22)|bearer |://[^/@:\s]*:).*`),
		opaque: regexp.MustCompile(`[\w+=-]{20,}|\d(?:[ -]?\d){11,}`),
	}
})

// Shown returns a field with its name, and as much of its value as is safe to log.
func Shown(field, name string, value []byte) (what, shown string) {
	if what = field; name != "" {
		what += " " + scrub(name)
	}
	switch {
	case len(value) == 0:
		return what, ""
	case slices.Contains(openFields, field),
		field == "header" && slices.Contains(openHeaders, strings.ToLower(name)),
		slices.Contains(parameters, field) && name != "" && len(name) <= maxShown && !secrets().name.MatchString(strings.ReplaceAll(name, "_", " ")):
		if field == "client_ip" || field == "socket_ip" || field == "body_size" {
			return what, string(value)
		}
		return what, scrub(string(value[:min(len(value), 2*maxShown)]))
	}
	return what, Masked
}

// scrub cuts text short, and masks the parts that look like keys and card numbers.
func scrub(text string) string {
	// A secret that the cut would make too short to know is masked first.
	text = secrets().inText.ReplaceAllString(text[:min(len(text), 2*maxShown)], "${1}"+Masked)
	var out strings.Builder
	shown := 0
	for _, at := range secrets().opaque.FindAllStringIndex(text, -1) {
		if at[0] < maxShown && strings.ContainsAny(text[at[0]:at[1]], "0123456789") {
			out.WriteString(text[shown:at[0]] + Masked)
			shown = at[1]
		}
	}
	out.WriteString(text[shown:max(shown, min(len(text), maxShown))])
	return strings.ToValidUTF8(out.String(), "\uFFFD")
}
