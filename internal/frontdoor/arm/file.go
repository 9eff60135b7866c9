package arm

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bulkhead/bulkhead/internal/lazy"
)

const exportAdvice = "export the resource group that holds the profile with `az group export --name GROUP`, or with Export template in the portal, and import that"

var (
	bicepParamsLine = lazy.Regexp(`(?m)^using\s+('|none\b)`)
	bicepLine       = lazy.Regexp(`(?m)^((resource|module)\s+\w+\s+'|param\s+\w+\s+\w|var\s+\w+\s*=|targetScope\s*=)`)
	terraformLine   = lazy.Regexp(`(?m)^((resource|data|provider|variable|module)\s+"|terraform\s*\{)`)
)

func readJSON(file File) (*Value, *Error) {
	whole := Pos{File: file.Name}
	if len(file.Data) > MaxFileSize {
		return nil, errorAt(whole, "the file is larger than %d MiB; export only the Front Door profile and its WAF policies", MaxFileSize>>20)
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(file.Data))
	if err != nil {
		return nil, errorAt(whole, "the file is not text (%v); save it as UTF-8", err)
	}
	v, fault := parseJSON(file.Name, text)
	if fault == nil {
		return v, nil
	}
	if what := otherFormat(file.Name, text); what != "" {
		return nil, errorAt(whole, "%s", what)
	}
	return nil, fault
}

// otherFormat says what a file that is not JSON is, if it can tell.
func otherFormat(name, text string) string {
	extension := strings.ToLower(filepath.Ext(name))
	start := strings.TrimSpace(text)
	switch {
	case start == "":
		return "the file is empty; " + exportAdvice
	case strings.HasPrefix(text, "PK\x03\x04"):
		return "this is a zip archive; unpack it, and import its template.json with --parameters parameters.json"
	case strings.ContainsRune(text, 0):
		return "this is not text in UTF-8, nor in UTF-16 with a byte order mark; save the template as UTF-8"
	case start[0] == '{', start[0] == '[':
		return ""
	case extension == ".bicepparam", bicepParamsLine().MatchString(text):
		return "this is a Bicep parameters file; turn it into JSON with `az bicep build-params --file FILE`, and pass that to --parameters"
	case extension == ".bicep", bicepLine().MatchString(text):
		return "this is Bicep, not an ARM template; compile it with `az bicep build --file FILE`, and import the JSON that it writes"
	case extension == ".tf", terraformLine().MatchString(text):
		return "this is Terraform, not an ARM template; " + exportAdvice
	case start[0] == '<':
		return "this is HTML or XML, not an ARM template; if it came from a web page, download the raw file"
	case start[0] == '/':
		return ""
	}
	return "this is not JSON, so not an ARM template; " + exportAdvice
}

func readTemplate(file File) (*Value, *Error) {
	v, err := readJSON(file)
	if err != nil {
		return nil, err
	}
	// Exports by the REST API, template specs and deployment requests wrap it.
	for _, template := range []*Value{v, v.Get("template"), v.Get("properties", "template"), v.Get("mainTemplate"), v.Get("properties", "mainTemplate")} {
		if isTemplate(template) {
			return template, nil
		}
	}
	return nil, errorAt(v.pos, "%s", otherJSON(v))
}

func isTemplate(v *Value) bool {
	kind := v.Get("resources").Kind()
	return (kind == Array || kind == Object) && !isTerraform(v)
}

func isTerraform(v *Value) bool {
	return v.Get("terraform_version") != nil || v.Get("terraform") != nil || v.Get("resource").Kind() == Object
}

func hasSchema(v *Value, name string) bool {
	return strings.Contains(strings.ToLower(v.Get("$schema").Text()), strings.ToLower(name))
}

func otherJSON(v *Value) string {
	first := v
	if listed := slices.Concat(v.Items(), v.Get("value").Items()); len(listed) > 0 {
		first = listed[0]
	}
	switch {
	case isTerraform(v):
		return "this is Terraform's JSON, not an ARM template; " + exportAdvice
	case hasSchema(v, "deploymentTemplate"), v.Get("resources") != nil:
		return `the template has no list of resources; give it "resources": [...]`
	case hasSchema(v, "deploymentParameters"), v.Get("parameters").Kind() == Object:
		return "this is a parameters file, not a template; name the template first, and pass this file to --parameters"
	case strings.HasPrefix(strings.ToLower(first.Get("id").Text()), "/subscriptions/"):
		return "this describes deployed resources, as `az afd` and the portal's JSON view do, and is not a template; " + exportAdvice
	case first.Get("type") != nil && first.Get("apiVersion") != nil:
		return `this is a resource without its template; put it inside {"resources": [...]}`
	}
	return `this JSON is not an ARM template, as it has no "resources"; ` + exportAdvice
}

// readParameters returns an Object of {"value": ...} or {"reference": ...} by
// name. The file may be a whole parameters file or just that object.
func readParameters(file File) (*Value, *Error) {
	if file.Name == "" {
		return nil, nil
	}
	v, err := readJSON(file)
	if err != nil {
		return nil, err
	}
	if hasSchema(v, "deploymentTemplate") || v.Get("resources").Kind() == Array {
		return nil, errorAt(v.pos, "this is a template, not a parameters file; name the template first, and pass its parameters to --parameters")
	}
	if inner := v.Get("parameters"); v.Get("$schema") != nil || v.Get("contentVersion") != nil || inner != nil && !isArgument(inner) {
		if inner == nil {
			return nil, nil
		}
		v = inner
	}
	if v.kind != Object {
		return nil, errorAt(v.pos, `the parameters are %s; write {"parameters": {"NAME": {"value": ...}}}`, v.kind)
	}
	for name, argument := range v.Fields() {
		if !isArgument(argument) {
			return nil, errorAt(argument.pos, `parameter %s has no value; write it as {"value": ...}`, quote(name))
		}
	}
	return v, nil
}

func isArgument(v *Value) bool { return v.Get("value") != nil || v.Get("reference") != nil }
