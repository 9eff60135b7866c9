package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type explainCommand struct {
	URL         string   `arg:"" name:"url" help:"The URL. With no scheme it is https, unless the port or the domain is for plain HTTP."`
	Method      string   `short:"X" placeholder:"METHOD" help:"The request's method (default: GET, or POST with a body)."`
	Header      []string `short:"H" sep:"none" placeholder:"'NAME: VALUE'" help:"A header of the request. Repeat it for more."`
	Body        string   `placeholder:"TEXT" help:"The request's body, or @FILE. With no Content-Type it is a form."`
	ClientIP    string   `name:"client-ip" placeholder:"IP" help:"The address that connects (default 192.0.2.1)."`
	HTTPVersion string   `name:"http-version" placeholder:"V" help:"1.0, 1.1 or 2 (default 1.1)."`
	TLSVersion  string   `name:"tls-version" placeholder:"V" help:"1.2 or 1.3 (default 1.3)."`
	File        []string `short:"f" sep:"none" placeholder:"PATH" help:"Take the tenants from these files or folders, and ask no server."`
	apiFlags
}

// maxExplainedBody is well over what conditions see, and fits in a request to the API.
const maxExplainedBody = 128 << 10

func (c *explainCommand) Run(con *console) error {
	request := wire.ExplainRequest{
		URL: c.URL, Method: c.Method, Headers: c.Header, Body: c.Body, ClientIP: c.ClientIP, HTTPVersion: c.HTTPVersion, TLSVersion: c.TLSVersion,
	}
	host, err := request.Host()
	if name, ok := strings.CutPrefix(c.Body, "@"); ok && err == nil {
		request.Body, err = readStart(name)
	}
	if err != nil {
		return err
	}
	var explanation *wire.Explanation
	if len(c.File) > 0 {
		explanation, err = c.fromFiles(con, host, request)
	} else {
		explanation, err = c.fromAPI(request)
	}
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(explanation)
	}
	printExplanation(con, explanation)
	return nil
}

func readStart(name string) (string, error) {
	var start []byte
	file, err := os.Open(name)
	if err == nil {
		defer func() { _ = file.Close() }()
		start, err = io.ReadAll(io.LimitReader(file, maxExplainedBody))
	}
	if err != nil {
		return "", fmt.Errorf("cannot read the body (%w); name a file after the @", err)
	}
	return string(start), nil
}

func (c *explainCommand) fromAPI(request wire.ExplainRequest) (*wire.Explanation, error) {
	client, err := c.connect()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.Explain(context.Background(), request)
}

func (c *explainCommand) fromFiles(con *console, host string, request wire.ExplainRequest) (*wire.Explanation, error) {
	s, err := readSource(con, c.File)
	if err != nil {
		return nil, err
	}
	if s.check(con); len(s.Errors) > 0 {
		(&findings{Errors: s.sorted().Errors}).print(con)
		return nil, errReported
	}
	_, parent, _ := strings.Cut(host, ".")
	found := cmp.Or(s.holderOf(host), s.holderOf("*."+parent))
	if found == nil {
		return nil, fmt.Errorf("no tenant in these files has %s, so the edge answers 404; add it to a tenant's domains", host)
	}
	at := slices.IndexFunc(s.templates, func(t *tenant.Parsed) bool { return t.Document.Template == found.From })
	if at >= 0 {
		found = found.Inherit(&s.templates[at].Document)
	} else if found.From != "" {
		return nil, fmt.Errorf("tenant %s takes from the template %q, which is not in these files; add its file with another --file", found.Name, found.From)
	}
	data, err := translate.Sketch(found, 0)
	if err != nil {
		return nil, err
	}
	return explainImage(data, request)
}

// holderOf returns the tenant that lists a canonical host, or nil.
func (s *source) holderOf(host string) *tenant.Document {
	for _, parsed := range s.tenants {
		for _, domain := range parsed.Document.Domains {
			if listed, _ := tenant.CanonicalHost(domain.Host); listed == host {
				return &parsed.Document
			}
		}
	}
	return nil
}
