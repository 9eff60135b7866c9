package cli

import (
	"strings"
	"testing"
)

func TestImportFrontDoor(t *testing.T) {
	inFolder(t, map[string]string{
		"t.json": `{"$schema": "deploymentTemplate.json", "parameters": {"host": {"type": "string"}, "paths": {"type": "array"}}, "resources": [
			{"type": "Microsoft.Cdn/profiles/originGroups/origins", "name": "p/web/one", "properties": {"hostName": "[parameters('host')]", "new\u001b": 1}},
			{"type": "Microsoft.Cdn/profiles/afdEndpoints/routes", "name": "p/shop/all", "properties": {"patternsToMatch": "[parameters('paths')]",
				"originGroup": {"id": "[resourceId('Microsoft.Cdn/profiles/originGroups', 'p', 'web')]"}}}]}`,
		"p.json": `{"parameters": {"host": {"value": "app.test"}}}`,
	})
	invoke(t, 0, "import", "frontdoor", "t.json").prints("host.placeholder.invalid").warns("--set host=VALUE", "--set paths=VALUE")

	got := invoke(t, 0, "import", "frontdoor", "t.json", "--parameters", "p.json", "--set", `paths=["/a=b","/c"]`).
		prints("https://app.test", "paths: [/a=b, /c]").warns("t.json:2:", "origin one loses", "0 placeholders")
	if strings.Contains(got.out+got.err, "\x1b") {
		t.Errorf("a control character reached the terminal:\n%q", got.out+got.err)
	}
	save(t, "shop.yaml", got.out)
	invoke(t, 0, "check", "shop.yaml")

	invoke(t, 1, "import", "frontdoor", "t.json", "--set", "hosts=x").warns("did you mean host?")
	invoke(t, 1, "import", "frontdoor", "absent.json").warns("absent.json")
	invoke(t, 2, "import", "frontdoor", "t.json", "--set", "host").warns("NAME=VALUE")
}
