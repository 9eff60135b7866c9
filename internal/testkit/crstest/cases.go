// Package crstest gives the Core Rule Set's regression cases, and Coraza as it comes, to
// compare the product with. It also makes ordinary requests. It does not import the managed rules.
package crstest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/corazawaf/coraza-coreruleset/v4/tests"
	"go.yaml.in/yaml/v4"
)

// Case is one regression test. It passes if all its stages do.
type Case struct {
	// Name is the rule and the test's number, such as 920100-2.
	Name   string
	Stages []Stage
}

// Stage is a request and what should come of it.
type Stage struct {
	// Raw is what to send. It need not be valid HTTP.
	Raw []byte
	// Request is Raw as the most lenient of servers would read it.
	Request Request
	Expect
}

// Expect is a stage's expectations. Zero values expect nothing.
type Expect struct {
	Status int  `yaml:"status"`
	Error  bool `yaml:"expect_error"`
	Log    struct {
		IDs     []int  `yaml:"expect_ids"`
		NoIDs   []int  `yaml:"no_expect_ids"`
		Match   string `yaml:"match_regex"`
		NoMatch string `yaml:"no_match_regex"`
	} `yaml:"log"`
}

// MetByRules reports whether the ids of the rules that matched are as expected.
func (e Expect) MetByRules(ids []int) bool {
	return !slices.ContainsFunc(e.Log.IDs, func(id int) bool { return !slices.Contains(ids, id) }) &&
		!slices.ContainsFunc(e.Log.NoIDs, func(id int) bool { return slices.Contains(ids, id) })
}

// MetByLog reports whether a log in ModSecurity's format is as expected.
func (e Expect) MetByLog(log string) bool {
	return regexp.MustCompile(e.Log.Match).MatchString(log) && (e.Log.NoMatch == "" || !regexp.MustCompile(e.Log.NoMatch).MatchString(log))
}

// Request is a request in parts. Version is as on the wire, such as HTTP/1.1.
type Request struct {
	Method, Target, Version string
	Header                  [][2]string
	Body                    []byte
}

// Get returns the first header of that name.
func (r *Request) Get(name string) (value string, ok bool) {
	for _, field := range r.Header {
		if strings.EqualFold(field[0], name) {
			return field[1], true
		}
	}
	return "", false
}

// Bytes returns the request as it is sent.
func (r *Request) Bytes() []byte {
	raw := fmt.Appendf(nil, "%s %s %s\r\n", r.Method, r.Target, r.Version)
	for _, field := range r.Header {
		raw = fmt.Appendf(raw, "%s: %s\r\n", field[0], field[1])
	}
	return append(append(raw, "\r\n"...), r.Body...)
}

// Load returns the cases of the files that keep accepts, or of all if it is nil.
func Load(keep func(file string) bool) (cases []Case, _ error) {
	names, _ := fs.Glob(tests.FS, "*/*.y*ml")
	for _, name := range names {
		if keep != nil && !keep(name) {
			continue
		}
		var file struct {
			Rule  int `yaml:"rule_id"`
			Tests []struct {
				ID     int `yaml:"test_id"`
				Stages []struct {
					Input  input  `yaml:"input"`
					Output Expect `yaml:"output"`
				} `yaml:"stages"`
			} `yaml:"tests"`
		}
		text, err := fs.ReadFile(tests.FS, name)
		if err == nil {
			err = yaml.Unmarshal(text, &file)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, test := range file.Tests {
			c := Case{Name: fmt.Sprintf("%d-%d", file.Rule, test.ID)}
			for _, from := range test.Stages {
				s := Stage{Expect: from.Output}
				if s.Raw, s.Request, err = from.Input.build(); err != nil {
					return nil, fmt.Errorf("%s: %w", c.Name, err)
				}
				c.Stages = append(c.Stages, s)
			}
			cases = append(cases, c)
		}
	}
	return cases, nil
}

// input is a request in the format of go-ftw, the suite's own runner.
type input struct {
	Method   *string   `yaml:"method"`
	URI      *string   `yaml:"uri"`
	Version  *string   `yaml:"version"`
	Headers  yaml.Node `yaml:"headers"`
	Data     string    `yaml:"data"`
	Encoded  string    `yaml:"encoded_request"`
	Complete *bool     `yaml:"autocomplete_headers"`
}

// repetition is the one template that the suite uses.
var repetition = regexp.MustCompile(`\{\{ "([^"]*)" \| repeat (\d+) \}\}`)

func (in *input) build() (raw []byte, r Request, err error) {
	if in.Encoded != "" {
		raw, err = base64.StdEncoding.DecodeString(in.Encoded)
		return raw, parse(raw), err
	}
	r = Request{Method: *cmp.Or(in.Method, new("GET")), Target: *cmp.Or(in.URI, new("/")), Version: *cmp.Or(in.Version, new("HTTP/1.1"))}
	for pair := range slices.Chunk(in.Headers.Content, 2) {
		r.Header = append(r.Header, [2]string{pair[0].Value, pair[1].Value})
	}
	data := repetition.ReplaceAllStringFunc(in.Data, func(template string) string {
		parts := repetition.FindStringSubmatch(template)
		count, _ := strconv.Atoi(parts[2])
		return strings.Repeat(parts[1], count)
	})
	completes := in.Complete == nil || *in.Complete
	complete := func(name, value string) {
		if _, ok := r.Get(name); !ok && completes {
			r.Header = append(r.Header, [2]string{name, value})
		}
	}
	const form = "application/x-www-form-urlencoded"
	if data != "" {
		complete("Content-Type", form)
	}
	if kind, _ := r.Get("Content-Type"); kind == form && completes {
		data = escapeForm(data)
	} else if strings.HasPrefix(kind, "multipart/form-data;") {
		data = strings.ReplaceAll(data, "\n", "\r\n")
	}
	complete("Connection", "close")
	if data != "" || slices.Contains([]string{"POST", "PUT", "PATCH", "DELETE"}, r.Method) {
		complete("Content-Length", strconv.Itoa(len(data)))
	}
	r.Body = []byte(data)
	return r.Bytes(), r, nil
}

// escapeForm leaves a form that seems to be escaped already.
func escapeForm(data string) string {
	if plain, _ := url.QueryUnescape(data); plain != data {
		return data
	}
	pairs := strings.Split(data, "&")
	for i, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if pairs[i] = url.QueryEscape(name); ok {
			pairs[i] += "=" + url.QueryEscape(value)
		}
	}
	return strings.Join(pairs, "&")
}

func parse(raw []byte) (r Request) {
	head, body, _ := bytes.Cut(raw, []byte("\r\n\r\n"))
	lines := strings.Split(string(head), "\r\n")
	r.Method, r.Target, _ = strings.Cut(lines[0], " ")
	r.Target, r.Version, _ = strings.Cut(r.Target, " ")
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ":")
		r.Header = append(r.Header, [2]string{name, strings.TrimSpace(value)})
	}
	r.Body = body
	if coding, _ := r.Get("Transfer-Encoding"); coding == "chunked" {
		r.Body, _ = io.ReadAll(httputil.NewChunkedReader(bytes.NewReader(body)))
	}
	return r
}
