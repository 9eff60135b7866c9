package frontdoor

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/frontdoor/arm"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
)

var update = flag.Bool("update", false, "rewrite the .want files in testdata")

// secret is the value of every secure parameter in testdata.
const secret = "hunter2"

func template(t testing.TB, name string) arm.File {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return arm.File{Name: name, Data: data}
}

func templates(t testing.TB) (files []arm.File) {
	t.Helper()
	paths, err := filepath.Glob("testdata/*.json")
	if err != nil || len(paths) == 0 {
		t.Fatalf("testdata has %d templates: %v", len(paths), err)
	}
	for _, path := range paths {
		files = append(files, template(t, filepath.Base(path)))
	}
	return files
}

// outcome is all that a user sees.
func outcome(result *Result, err error) string {
	if err != nil {
		return "error: " + err.Error() + "\n"
	}
	return string(result.YAML) + "\n" + strings.Join(result.Report(), "\n") + "\n"
}

// checked reads the output as check does, by way of a file in dir.
func checked(dir string, result *Result) (documents []tenant.Document, err error) {
	path := filepath.Join(dir, "imported.yaml")
	if err := os.WriteFile(path, result.YAML, 0o600); err != nil {
		return nil, err
	}
	file, owners := tenant.ReadFile(path), map[string]bool{}
	if len(file.Errors) > 0 {
		return nil, file.Errors[0]
	}
	for _, parsed := range file.Documents {
		d := parsed.Document
		if problems := translate.Check(&d); len(problems) > 0 {
			return nil, parsed.Locate(problems[0])
		}
		claims := []string{"name " + d.Name + d.Template}
		for _, domain := range d.Domains {
			claims = append(claims, domain.Host)
		}
		for _, claim := range claims {
			if owners[claim] {
				return nil, fmt.Errorf("%s is there twice", claim)
			}
			owners[claim] = true
		}
		documents = append(documents, d)
	}
	if len(documents) != result.Tenants+result.Templates {
		return nil, fmt.Errorf("the file has %d documents, and the result counts %d", len(documents), result.Tenants+result.Templates)
	}
	return documents, nil
}

func TestTemplatesGiveTheExpectedTenantsAndReports(t *testing.T) {
	for _, file := range templates(t) {
		t.Run(file.Name, func(t *testing.T) {
			result, err := Import(arm.Input{Template: file})
			got, name := outcome(result, err), file.Name+".want"
			if *update {
				if err := os.WriteFile(filepath.Join("testdata", name), []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if want := string(template(t, name).Data); got != want {
				t.Errorf("got\n%swant\n%s", got, want)
			}
			if err == nil {
				if _, err := checked(t.TempDir(), result); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestSetFillsPlaceholdersAndMovesHosts(t *testing.T) {
	for _, c := range []struct{ file, set, want string }{
		{"export.json", "origin.default-origin=http://127.0.0.1:9000", "'http://127.0.0.1:9000'"},
		{"export.json", "ORIGIN.*=localhost:9000", "'https://localhost:9000'"},
		{"export.json", "origin.*=a.test origin.default-origin-group.default-origin=b.test", "'https://b.test'"},
		{"export.json", "domain.shop-example-com-1a2b=Shop.localhost", "domains: [shop.localhost]"},
		{"routes.json", "origin.eu=other.test", "http://other.test:8080"},
		{"routes.json", "origin.private=tunnel://office", "tunnel://office"},
		{"rules.json", "endpoint.site=www.example.com", "domains: [www.example.com]"},
		{"policy.json", "origin.guard=http://[::1]:9000", "http://[::1]:9000"},
		{"placeholders.json", "app.defaultHostName=http://127.0.0.1:9000/", "'http://127.0.0.1:9000'"},
		{"placeholders.json", `ranges=["192.0.2.0/24"]`, "in_cidr: [192.0.2.0/24], not: true"},
		{"placeholders.json", "foldr=x", "did you mean folder?"},
		{"export.json", "profile_shop_name=x", "did you mean profiles_shop_name?"},
		{"export.json", "origin.default-orign=x", "did you mean origin.default-origin?"},
		{"export.json", "origin.*=https://me:" + secret + "@a.test", "error: --set origin.*: the origin's URL has a user name"},
		{"rules.json", "endpoint.site=a.test:80", "error: --set endpoint.site: the host"},
		{"routes.json", "endpoint.*=a.test", "a.test is already a host of tenant site"},
	} {
		set := map[string]string{}
		for pair := range strings.FieldsSeq(c.set) {
			name, value, _ := strings.Cut(pair, "=")
			set[name] = value
		}
		if got := outcome(Import(arm.Input{Template: template(t, c.file), Set: set})); !strings.Contains(got, c.want) || strings.Contains(got, secret) {
			t.Errorf("%s with %s lacks %q, or has a secret:\n%s", c.file, c.set, c.want, got)
		}
	}
}

func TestEveryListedPlaceholderCanBeFilled(t *testing.T) {
	in := arm.Input{Template: template(t, "placeholders.json"), Set: map[string]string{}}
	result, err := Import(in)
	if err != nil {
		t.Fatal(err)
	}
	typed := map[string]string{"ranges": `["192.0.2.0/24"]`, "wanted": "true", "redirect": "Enabled"}
	for i, p := range result.Placeholders {
		if in.Set[p.Name] = typed[p.Name]; typed[p.Name] == "" {
			in.Set[p.Name] = fmt.Sprintf("value%d.test", i)
		}
	}
	if result, err = Import(in); err != nil || len(result.Placeholders) > 0 {
		t.Errorf("with %v:\n%s", in.Set, outcome(result, err))
	}
}

// Many routes with one large policy must stay within the limit on aliases.
func TestAPolicyOnManyRoutesPassesCheck(t *testing.T) {
	const text = `{"$schema": "deploymentTemplate.json", "resources": [
	{"type": "Microsoft.Cdn/profiles/customDomains", "name": "p/d", "properties": {"hostName": "d.test"}},
	{"type": "Microsoft.Cdn/profiles/afdEndpoints/routes", "name": "[concat('p/e/r', copyIndex())]", "copy": {"name": "c", "count": %d}, "properties": {
		"patternsToMatch": ["[concat('/', copyIndex())]"], "linkToDefaultDomain": "Enabled", "customDomains": [{"id": "Microsoft.Cdn/profiles/p/customDomains/d"}]}},
	{"type": "Microsoft.Network/FrontDoorWebApplicationFirewallPolicies", "name": "w", "properties": {"customRules": {"rules": [{"action": "Block",
		"matchConditions": [{"matchVariable": "QueryString", "operator": "Equal", "matchValue": "[range(0, %d)]"}]}]}}},
	{"type": "Microsoft.Cdn/profiles/securityPolicies", "name": "p/s", "properties": {"parameters": {
		"wafPolicy": {"id": "Microsoft.Network/FrontDoorWebApplicationFirewallPolicies/w"}, "associations": [{"domains": [{"id": "Microsoft.Cdn/profiles/p/customDomains/d"}]}]}}}]}`
	result, err := Import(arm.Input{Template: arm.File{Name: "many.json", Data: fmt.Appendf(nil, text, 100, 300)}})
	if err != nil {
		t.Fatal(err)
	}
	documents, err := checked(t.TempDir(), result)
	if err != nil {
		t.Fatal(err)
	}
	for _, route := range documents[0].Routes {
		if guarded := route.WAF != nil && len(route.WAF.Rules[0].When[0].Equals) == 300; guarded != (route.Domains[0] == "d.test") {
			t.Fatalf("on %s, the route %s is guarded: %t", route.Domains[0], route.Name, guarded)
		}
	}
}

func TestTooMuchIsRefused(t *testing.T) {
	const loop = `{"type": "Microsoft.Cdn/profiles/%s", "name": "[concat('p/%s', copyIndex())]", "copy": {"name": "%[2]s", "count": %d}, "properties": {%s}}`
	domains := `"patternsToMatch": "[map(range(0, 2600), lambda('i', concat('/', lambdaVariables('i'))))]", "customDomains":
		"[map(range(0, 2000), lambda('i', createObject('id', concat('Microsoft.Cdn/profiles/p/customDomains/d', lambdaVariables('i')))))]"`
	for want, resources := range map[string]string{
		"over 1000 tenants":   fmt.Sprintf(loop, "afdEndpoints", "a", 600, "") + "," + fmt.Sprintf(loop, "afdEndpoints", "b", 600, ""),
		"over 5000000 values": fmt.Sprintf(loop, "afdEndpoints/routes", "e/r", 1, domains),
	} {
		file := arm.File{Name: "large.json", Data: []byte(`{"$schema": "deploymentTemplate.json", "resources": [` + resources + `]}`)}
		if _, err := Import(arm.Input{Template: file}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAServersPortBecomesItsScheme(t *testing.T) {
	const rule = `{"$schema": "deploymentTemplate.json", "resources": [{"type": "Microsoft.Cdn/profiles/ruleSets/rules", "name": "p/s/r", "properties": {
		"matchProcessingBehavior": "Stop", "conditions": [{"name": "ServerPort", "parameters": {%s}}]}}]}`
	for test, want := range map[string]string{
		`"operator": "Equal", "matchValues": ["80"]`:                          "[http]}",
		`"operator": "Equal", "matchValues": ["80"], "negateCondition": true`: "[https]}",
		`"operator": "RegEx", "matchValues": ["^4", "0$"]`:                    "[http, https]}",
		`"operator": "GreaterThan", "matchValues": ["2"]`:                     "[https]}",
		`"operator": "LessThanOrEqual", "matchValues": ["2"]`:                 "[http]}",
		`"operator": "Equal", "matchValues": ["8443"]`:                        "[http, https], not: true}",
	} {
		if got := outcome(Import(arm.Input{Template: arm.File{Name: "t.json", Data: fmt.Appendf(nil, rule, test)}})); !strings.Contains(got, "{field: scheme, equals: "+want) {
			t.Errorf("%s does not give %s:\n%s", test, want, got)
		}
	}
}
