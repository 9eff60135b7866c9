package frontdoor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/frontdoor/arm"
)

// imported returns the outcome of some resources, beside a secure parameter named key.
func imported(resources string, set map[string]string) string {
	text := fmt.Sprintf(`{"parameters": {"key": {"type": "secureString", "defaultValue": %q, "maxLength": 9}}, "resources": [%s]}`, secret, resources)
	return outcome(Import(arm.Input{Template: arm.File{Name: "t.json", Data: []byte(text)}, Set: set}))
}

func customRule(action, variable, operator, values string, negated bool) string {
	variable, selector, _ := strings.Cut(variable, " ")
	return fmt.Sprintf(`{"type": "Microsoft.Network/FrontDoorWebApplicationFirewallPolicies", "name": "w", "properties": {"customRules": {"rules": [
		{"name": "r", "action": %q, "matchConditions": [{"matchVariable": %q, "selector": %q, "operator": %q, "matchValue": [%s], "negateCondition": %t}]}]}}}`,
		action, variable, selector, operator, values, negated)
}

func ruleWith(action, parameters string) string {
	return fmt.Sprintf(`{"type": "Microsoft.Cdn/profiles/ruleSets/rules", "name": "p/s/r", "properties": {"actions": [{"name": %q, "parameters": {%s}}]}}`, action, parameters)
}

func headerRule(value string) string {
	return ruleWith("ModifyRequestHeader", fmt.Sprintf(`"headerAction": "Overwrite", "headerName": "X-A ", "value": %q`, value))
}

func TestWhatWouldChangeSilentlyIsKeptOrReported(t *testing.T) {
	const (
		route = `{"type": "Microsoft.Cdn/profiles/afdEndpoints/routes", "name": "p/e/r", "apiVersion": %q, "properties": {"queryStringCachingBehavior": "UseQueryString"}}`
		zone  = `{"type": "Microsoft.Network/dnsZones/CNAME", "name": "example.com/www", "properties": {"TTL": 60}},
			{"type": "Microsoft.Cdn/profiles/customDomains", "name": "p/d", "properties": {"hostName":
			"[take(reference('example.com/www').fqdn, sub(length(reference('example.com/www').fqdn), 1))]"}}`
		named = `{"type": "Microsoft.Cdn/profiles/afdEndpoints", "name": "[concat('p/', %s)]"}`
		split = `{"type": "Microsoft.Cdn/profiles/originGroups/origins", "name": "[format('p{0}/g/o', uniqueString(resourceGroup().id))]", "properties": {"hostName": "o.test"}},
			{"type": "Microsoft.Cdn/profiles/afdEndpoints/routes", "name": "[format('p{0}/e/r', uniqueString(resourceGroup().id))]", "properties": {"originGroup":
			{"id": "[resourceId('Microsoft.Cdn/profiles/originGroups', split(format('p{0}/g', uniqueString(resourceGroup().id)), '/')[0], 'g')]"}}}`
	)
	// What the outcome has, and after ! what it lacks.
	for resources, wanted := range map[string][]string{
		customRule("Block", "SocketAddr", "GeoMatch", `"UK", "CN"`, false):               {"equals: [CN]}", `SECURITY: WAF policy w loses a value`},
		customRule("Block", "SocketAddr", "GeoMatch", `"UK", "CN"`, true):                {"equals: [CN], not: true}"},
		customRule("Allow", "SocketAddr", "GeoMatch", `"UK", "CN"`, true):                {"loses the rule r", "!do: allow"},
		customRule("Block", "SocketAddr", "GeoMatch", `"UK", "USA"`, false):              {"loses the rule r", "!loses a value"},
		customRule("Block", "RequestUri", "BeginsWith", `"https://a.test:443/b"`, false): {`'^https://a\.test(:\d+)?/b'`, "0 SECURITY"},
		customRule("Block", "RequestUri", "Contains", `":443/b"`, false):                 {"SECURITY: WAF policy w looks for :443"},
		customRule("Block", "RequestUri", "BeginsWith", `"/b"`, false):                   {"field: path", "differs: WAF policy w compares"},
		customRule("Allow", "RequestUri", "BeginsWith", `"/b"`, false):                   {"field: path", "SECURITY: WAF policy w compares"},
		customRule("Block", "RequestHeader Host", "EndsWith", `".azurefd.net"`, false):   {`SECURITY: WAF policy w compares with ".azurefd.net"`},
		customRule("Allow", "RequestHeader X-FD-HealthProbe", "Equal", `"1"`, false):     {"SECURITY: WAF policy w tests the header"},
		headerRule("{server_port} {geo_country}"):                                        {"set: X-A,", "has in {server_port}", "goes by countries"},
		ruleWith("UrlRedirect", `"redirectType": "Found", "customPath": "/#/login?a"`):   {"path: /, fragment: '/login?a'"},
		ruleWith("UrlRewrite", `"sourcePattern": "/", "destination": "/a?sig=b"`):        {"in place of the request's"},
		ruleWith("UrlRewrite", `"destination": "/a", "Destination": "/b"`):               {"destination: /b", "SECURITY: this value is left out"},
		ruleWith("RouteConfigurationOverride", `"cacheConfiguration": {"queryStringCachingBehavior": "IncludeSpecifiedQueryStrings", "queryParameters": "{hostname}"}`): {
			"has the whole query", "!include:",
		},
		fmt.Sprintf(route, "2020-09-01"): {"cache: {"},
		fmt.Sprintf(route, "2021-06-01"): {"route r does not cache", "!cache: {"},
		fmt.Sprintf(named, "take(concat('shop-', uniqueString(resourceGroup().id)), 18)"): {"name: shop\n", "!PLACEHOLDER"},
		fmt.Sprintf(named, "take(concat('shop-', uniqueString(resourceGroup().id)), 17)"): {"--set uniqueString=VALUE"},
		fmt.Sprintf(named, "'shop-', substring(uniqueString(resourceGroup().id), 0, 4)"):  {"name: shop\n", "!PLACEHOLDER"},
		split: {"https://o.test"},
		zone:  {"domains: [www.example.com]"},
		`{"type": "Microsoft.Cdn/profiles", "name": "[parameters('key')]", "condition": false, "resources": [{"type": "afdEndpoints", "name": "e"}]}`: {"name: e", "!" + secret},
	} {
		got := imported(resources, nil)
		for _, want := range wanted {
			if part, lacks := strings.CutPrefix(want, "!"); strings.Contains(got, part) == lacks {
				t.Errorf("%s\ndoes not meet %q:\n%s", resources, want, got)
			}
		}
	}
}

func TestOnlySetWritesASecureValueAndNeverInTheReport(t *testing.T) {
	const given = "t0ps3cret"
	for resources, want := range map[string]string{
		headerRule("[concat('Key ', parameters('key'))]"):                                   "value: Key " + given,
		headerRule("[concat('{a', parameters('key'), '}')]"):                                `sends "{a***}"`,
		headerRule("[int(concat(parameters('key'), '.'))]"):                                 "error: ",
		customRule("Allow", "RequestHeader X-Key", "Equal", `"[parameters('key')]"`, false): "equals: [" + given + "]",
		customRule("Allow", "SocketAddr", "IPMatch", `"[parameters('key')]"`, false):        "*** is not an address",
		customRule("[parameters('key')]", "SocketAddr", "IPMatch", `"192.0.2.1"`, false):    "action is a secure value",
	} {
		got := imported(resources, map[string]string{"key": given})
		report := got[max(0, strings.Index(got, "\n\n")):]
		if !strings.Contains(got, want) || strings.Contains(report, given) {
			t.Errorf("%s\nlacks %q, or reports the secret:\n%s", resources, want, got)
		}
		if got := imported(resources, nil); strings.Contains(got, secret) {
			t.Errorf("%s\nhas the template's secret:\n%s", resources, got)
		}
	}
	if got := imported(headerRule("a"), map[string]string{"key": given + "!"}); !strings.Contains(got, "maxLength") || strings.Contains(got, given) {
		t.Errorf("a secure value that is too long gives %s", got)
	}
}
