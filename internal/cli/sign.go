package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/signed"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

type signCommand struct {
	URL     string   `arg:"" name:"url" help:"The URL to sign, such as https://shop.example.com/files/a.pdf."`
	File    []string `short:"f" sep:"none" placeholder:"PATH" help:"A tenant file, or a folder of them, that has the URL's host and its keys."`
	KeyID   string   `name:"key-id" placeholder:"ID" help:"The key's id (default, with --file: the first that the route takes)."`
	Secret  string   `placeholder:"TEXT" help:"The key's secret, in place of --file. Set it in the environment, where other users do not see it."`
	Secrets string   `name:"secret-file" placeholder:"FILE" help:"A file that holds the key's secret, in place of --file."`
	Expires expiry   `default:"1h" placeholder:"WHEN" help:"When the URL stops working: a duration such as 15m or 7d, a time such as 2030-01-02T15:04:05Z, or Unix seconds (default ${default})."`

	ExpiresParam   string `placeholder:"NAME" help:"The name of the expiry's parameter (default: the route's, or expires)."`
	KeyIDParam     string `name:"key-id-param" placeholder:"NAME" help:"The name of the key id's parameter (default: the route's, or keyId)."`
	SignatureParam string `placeholder:"NAME" help:"The name of the signature's parameter (default: the route's, or signature)."`
	JSON           bool   `name:"json" help:"Print the URL and its parameters as JSON."`
}

type signReport struct {
	URL     string    `json:"url"`
	KeyID   string    `json:"key_id"`
	Expires time.Time `json:"expires"`
	// Parameters are for a client that sends them as headers or cookies.
	Parameters map[string]string `json:"parameters"`
}

// signer is what a URL is signed with.
type signer struct {
	key     signed.Key
	names   signed.Names
	inQuery bool
}

// Validate implements kong's check of the flags together.
func (c *signCommand) Validate() error {
	switch {
	case len(c.File) > 0 && c.Secrets != "":
		return errors.New("--file and --secret-file both give the secret; leave one out")
	case len(c.File) == 0 && (c.KeyID == "" || c.Secret+c.Secrets == ""):
		return errors.New("there is no key to sign with; give --file and a tenant file, or --key-id and either --secret-file or BULKHEAD_SECRET")
	}
	for _, name := range []string{c.KeyID, c.ExpiresParam, c.KeyIDParam, c.SignatureParam} {
		if name != "" && !signed.ValidName(name) {
			return fmt.Errorf("a key's id and a parameter's name are %s", signed.NameRule)
		}
	}
	return nil
}

func (c *signCommand) Run(con *console) error {
	link, err := parseSignable(c.URL)
	if err != nil {
		return err
	}
	var by signer
	if len(c.File) > 0 {
		by, err = tenantSigner(con, c.File, link, c.KeyID)
	} else {
		by, err = c.ownSigner()
	}
	if err != nil {
		return err
	}
	for i, name := range (signed.Names{c.ExpiresParam, c.KeyIDParam, c.SignatureParam}) {
		by.names[i] = cmp.Or(name, by.names[i])
	}
	until := time.Time(c.Expires)
	if !until.After(time.Now()) {
		con.warnf("bulkhead: warning: the URL has expired already")
	}
	result := signed.Sign(by.key, by.names, by.inQuery, link.host, link.target, until)
	report := signReport{link.origin + result.String() + link.fragment, string(by.key.ID), until.UTC(), map[string]string{}}
	for i, name := range result.Names {
		report.Parameters[name] = result.Values[i]
	}
	if !by.inQuery {
		report.URL = link.origin + result.Target + link.fragment
	}
	if c.JSON {
		return con.json(report)
	}
	con.printf("%s", report.URL)
	for i := 0; i < len(result.Names) && !by.inQuery; i++ {
		con.printf("%s: %s", result.Names[i], result.Values[i])
	}
	return nil
}

func defaultSigner(key signed.Key) signer {
	return signer{key, signed.Names{signed.Expires, signed.KeyID, signed.Signature}, true}
}

func (c *signCommand) ownSigner() (signer, error) {
	secret := c.Secret
	if c.Secrets != "" {
		text, err := tenant.ReadTextFile(c.Secrets)
		if err != nil {
			return signer{}, fmt.Errorf("--secret-file %w", err)
		}
		secret = strings.TrimSpace(text)
	}
	if tenant.IsRedacted(secret) {
		return signer{}, errors.New("the secret is redacted; give the secret itself")
	}
	return defaultSigner(signed.Key{ID: []byte(c.KeyID), Secret: []byte(secret)}), signed.CheckSecret(secret)
}

// signable is a URL in a spelling that clients send unchanged.
type signable struct {
	// origin is the scheme and authority, and fragment has its mark.
	origin, target, fragment string
	host                     string
	secure                   bool
}

func parseSignable(text string) (signable, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	end := strings.IndexAny(rest+"/", "/?#")
	u, err := url.Parse(scheme + "://" + rest[:end])
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil {
		return signable{}, errors.New("that is not a URL that can be signed; write one such as https://shop.example.com/files/a.pdf, with no user name")
	}
	link := signable{secure: u.Scheme == "https"}
	if link.host, err = tenant.CanonicalHost(u.Hostname()); err != nil {
		return link, err
	}
	if !strings.HasPrefix(u.Host, "[") {
		u.Host = strings.TrimSuffix(link.host+":"+u.Port(), ":")
	}
	target, fragment, marked := strings.Cut(rest[end:], "#")
	if marked {
		link.fragment = "#" + escapeAsClients(fragment, "")
	}
	path, query, _ := strings.Cut(target, "?")
	resolved, err := url.Parse("http://host" + escapeAsClients(cmp.Or(path, "/"), ""))
	if err != nil {
		return link, errors.New("the URL's path cannot be read; percent-encode it")
	}
	// Clients resolve dot segments before they send.
	link.origin, link.target = u.String(), resolved.ResolveReference(resolved).EscapedPath()+"?"+escapeAsClients(query, "'")
	return link, nil
}

// escapeAsClients percent-encodes whatever some client would, and the bytes in also.
func escapeAsClients(text, also string) string {
	var escaped []byte
	for i, c := range []byte(text) {
		_, notEscape := url.PathUnescape(text[i:min(i+3, len(text))])
		if c <= ' ' || c > '~' || strings.IndexByte("\"<>\\^`{|}[]"+also, c) >= 0 || c == '%' && notEscape != nil {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

// expiry is a time, which may be given as a duration from now.
type expiry time.Time

func (e *expiry) UnmarshalText(text []byte) error {
	when, ok := parseExpiry(string(text), time.Now())
	if !ok || when.Unix() < 0 || when.Year() > 9999 {
		return fmt.Errorf("%s is not an expiry; write a duration such as 15m or 7d, a time with its zone such as 2030-01-02T15:04:05Z, or Unix seconds", tenant.Quote(string(text)))
	}
	*e = expiry(when)
	return nil
}

func parseExpiry(text string, now time.Time) (time.Time, bool) {
	// A smaller number is more likely a duration that lacks its unit.
	const earliestSeconds = 1e8
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.Unix(seconds, 0), seconds >= earliestSeconds
	}
	if days, err := strconv.ParseInt(strings.TrimSuffix(text, "d"), 10, 17); err == nil {
		text = fmt.Sprintf("%dh", 24*days)
	}
	if duration, err := time.ParseDuration(text); err == nil {
		// The URL lasts no less than was asked.
		if duration > 0 {
			duration += time.Second - 1
		}
		return now.Add(duration).Truncate(time.Second), true
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if when, err := time.Parse(layout, text); err == nil {
			return when.Truncate(time.Second), true
		}
	}
	return time.Time{}, false
}
