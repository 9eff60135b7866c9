package managed

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/corazawaf/coraza/v3/types"
	"github.com/corazawaf/coraza/v3/types/variables"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/lazy"
)

// fieldOf has the variables that exclusions can name.
var fieldOf = map[variables.RuleVariable]image.ExclusionField{
	variables.Args: image.ExcludeArg, variables.ArgsGet: image.ExcludeQueryParam, variables.ArgsPost: image.ExcludePostArg,
	variables.ArgsNames: image.ExcludeArgName, variables.ArgsGetNames: image.ExcludeArgName, variables.ArgsPostNames: image.ExcludeArgName,
	variables.RequestHeaders: image.ExcludeHeader, variables.RequestHeadersNames: image.ExcludeHeaderName,
	variables.RequestCookies: image.ExcludeCookie, variables.RequestCookiesNames: image.ExcludeCookieName,
	variables.RequestFilename: image.ExcludePath, variables.RequestBasename: image.ExcludePath,
	variables.RequestURI: image.ExcludeURL, variables.RequestURIRaw: image.ExcludeURL, variables.RequestLine: image.ExcludeURL, variables.QueryString: image.ExcludeURL,
	variables.RequestBody: image.ExcludeBody, variables.XML: image.ExcludeXML, variables.RequestXML: image.ExcludeXML,
	variables.Files: image.ExcludeUpload, variables.FilesNames: image.ExcludeUpload, variables.MultipartPartHeaders: image.ExcludeUpload,
	variables.ResponseHeaders: image.ExcludeResponseHeader, variables.ResponseBody: image.ExcludeResponseBody,
}

// otherFields names, for a Match, some variables that exclusions cannot.
var otherFields = map[variables.RuleVariable]string{
	variables.RequestMethod: "method", variables.RequestProtocol: "http_version", variables.RemoteAddr: "client_ip", variables.ResponseStatus: "status",
	variables.ReqbodyError: "body", variables.MultipartStrictError: "body",
}

// place is where in a request a rule matched, in the words of a tenant file.
type place struct {
	field image.ExclusionField
	name  string
}

// placeOf is for a variable that fieldOf has. The field is arg only for a name that both the
// query and the body have, since Coraza does not say which of them matched.
func (i *Inspection) placeOf(data types.MatchData) place {
	p, v := place{fieldOf[data.Variable()], data.Key()}, i.state().Variables()
	if !p.field.Named() {
		return place{field: p.field}
	}
	if p.field > image.ExcludeJSON && p.field != image.ExcludeArgName {
		return p
	}
	inQuery, inBody := i.sourceOf(p.name)
	if p.field == image.ExcludeArg && inQuery != inBody {
		if p.field = image.ExcludePostArg; inQuery {
			p.field = image.ExcludeQueryParam
		}
	}
	if (p.field == image.ExcludePostArg || p.field == image.ExcludeArgName && !inQuery) && strings.EqualFold(v.RequestBodyProcessor().Get(), "JSON") && p.name != textField {
		if p.name = jsonPath(p.name); p.field == image.ExcludePostArg {
			p.field = image.ExcludeJSON
		}
	}
	return p
}

type argSource struct{ query, body bool }

// sourceOf remembers its answers, since Coraza copies all the values of a name to give one.
func (i *Inspection) sourceOf(name string) (query, body bool) {
	name = strings.ToLower(name)
	source, known := i.sources[name]
	if !known {
		if i.sources == nil {
			i.sources = map[string]argSource{}
		}
		v := i.state().Variables()
		source = argSource{len(v.ArgsGet().Get(name)) > 0, len(v.ArgsPost().Get(name)) > 0}
		i.sources[name] = source
	}
	return source.query, source.body
}

// jsonPath makes items.name of Coraza's json.items.0.name.
func jsonPath(key string) string {
	steps := strings.Split(key, ".")
	return strings.Join(slices.DeleteFunc(steps[1:], func(step string) bool { return step != "" && strings.Trim(step, "0123456789") == "" }), ".")
}

func (p place) excludedBy(exclusions []*adjustment) bool {
	return excludes(exclusions, p.field, p.name) ||
		p.field == image.ExcludeArg && excludes(exclusions, image.ExcludeQueryParam, p.name) && excludes(exclusions, image.ExcludePostArg, p.name)
}

// suspects returns the fields that one link of a rule's chain matched. A later link may pick
// among them, by name or by a value that was taken from one.
func suspects(matches []types.MatchData, link int) []types.MatchData {
	var found []types.MatchData
	for _, m := range matches {
		if _, ok := fieldOf[m.Variable()]; ok && m.ChainLevel() == link {
			found = append(found, m)
		}
	}
	if len(found) < 2 || matches[len(matches)-1].ChainLevel() == link {
		return found
	}
	names := map[string]bool{}
	var values []string
	for _, m := range matches {
		switch v := m.Variable(); {
		case m.ChainLevel() != link+1:
		case v == variables.MatchedVars:
			names[strings.ToLower(m.Key())] = true
		case v == variables.TX || v == variables.MatchedVar:
			values = append(values, strings.ToLower(strings.Trim(m.Value(), "/|")))
		}
	}
	if len(values) > maxTraced {
		return found
	}
	var picked []types.MatchData
	traced := map[string]bool{}
	for _, m := range found {
		value, is := strings.ToLower(m.Value()), names[strings.ToLower(m.Variable().Name()+":"+m.Key())]
		for _, taken := range values {
			// Rules take a header's name whole, and may take any part of a value.
			if value == taken || m.Variable() != variables.RequestHeadersNames && strings.Contains(value, taken) {
				is, traced[taken] = true, true
			}
		}
		if is {
			picked = append(picked, m)
		}
	}
	if picked == nil || slices.ContainsFunc(values, func(taken string) bool { return !traced[taken] }) {
		return found
	}
	return picked
}

const (
	// maxTraced bounds the values that suspects traces back to their fields.
	maxTraced = 8
	maxName   = 128
	maxValue  = 64
)

var plainName = lazy.Regexp(`^[A-Za-z_][\w.-]*$`)

// lift returns the narrowest exclusion of the place from a rule.
func (p place) lift(id int) string {
	key, name := "name", p.name
	if len(name) > maxName {
		key, name = "begins_with", clip(name, maxName)
	}
	if name == "" || name == "*" || !utf8.ValidString(name) {
		return fmt.Sprintf("exclusions: [{rules: %d, field: %s}]", id, p.field)
	}
	if !plainName().MatchString(name) || strings.EqualFold(name, "null") {
		name = strconv.QuoteToASCII(name)
	}
	return fmt.Sprintf("exclusions: [{rules: %d, field: %s, %s: %s}]", id, p.field, key, name)
}

func turnOff(id int) string { return fmt.Sprintf("overrides: [{rules: %d, do: off}]", id) }

// clip returns a copy of the start of text, and splits no character.
func clip(text string, most int) string {
	for back := 0; most < len(text) && back < utf8.UTFMax-1 && !utf8.RuneStart(text[most]); back++ {
		most--
	}
	return strings.Clone(text[:min(most, len(text))])
}
