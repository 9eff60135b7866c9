package frontdoor

import (
	"encoding/json"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/frontdoor/arm"
)

// holds checks what is promised of any input: an error, or the same valid file each time.
func holds(t *testing.T, dir string, data []byte) string {
	t.Helper()
	in := arm.Input{Template: arm.File{Name: "changed.json", Data: data}}
	result, err := Import(in)
	got := outcome(result, err)
	if again := outcome(Import(in)); again != got {
		t.Fatalf("%s\ngave\n%s\nand then\n%s", data, got, again)
	}
	if err == nil {
		if _, err := checked(dir, result); err != nil {
			t.Fatalf("%s\ngave\n%s\nwhich fails check: %v", data, got, err)
		}
	}
	return got
}

// place is a field of an object, somewhere in the properties of a resource.
type place struct {
	object map[string]any
	key    string
}

func placesIn(value any, inside bool) (found []place) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			found = append(found, placesIn(item, inside)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if inside {
				found = append(found, place{v, key})
			}
			found = append(found, placesIn(v[key], inside || key == "properties")...)
		}
	}
	return found
}

func parsed(t *testing.T, name string) (tree map[string]any) {
	t.Helper()
	if err := json.Unmarshal(template(t, name).Data, &tree); err != nil {
		t.Fatal(err)
	}
	return tree
}

func encoded(t *testing.T, tree any) []byte {
	t.Helper()
	data, err := json.Marshal(tree)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

var rounds = flag.Int("rounds", 20, "how often each template is changed at random")

func TestAnyValueAnywhereGivesAValidFileWithNoSecret(t *testing.T) {
	odd := []any{
		nil, "", " ", "/", "*", "a\nb: c", "{x", "#", "//a/../b?c", "\u2028é", "Disabled", "Any", "IPMatch", "Redirect", "123456", "null", strings.Repeat("long ", 1000),
		-1, 0, 1 << 40, 1.5, true, []any{}, []any{nil, 7}, map[string]any{}, map[string]any{"id": "x"},
		"[parameters('unknown')]", "[concat('*.', parameters('unknown'))]", "[parameters('secure')]", []any{"[parameters('secure')]"},
	}
	for _, name := range []string{"export.json", "placeholders.json", "policy.json", "routes.json", "rules.json"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
			for range *rounds {
				tree := parsed(t, name)
				parameters := map[string]any{"unknown": map[string]any{"type": "string"}, "secure": map[string]any{"type": "securestring", "defaultValue": secret}}
				if own, ok := tree["parameters"].(map[string]any); ok {
					maps.Copy(parameters, own)
				}
				tree["parameters"] = parameters
				places := placesIn(tree["resources"], false)
				for range 1 + len(places)/20 {
					at := places[random.IntN(len(places))]
					at.object[at.key] = odd[random.IntN(len(odd))]
				}
				data := encoded(t, tree)
				if got := holds(t, dir, data); strings.Contains(got, secret) || strings.HasPrefix(got, "error") && !strings.Contains(got, "no endpoint") {
					t.Fatalf("%s\ngave a secret or an error:\n%s", data, got)
				}
			}
		})
	}
}

// Everything in the export is imported, so nothing added to it can hide in a part that is left out.
func TestAnUnknownPropertyIsReportedWhereverItIs(t *testing.T) {
	tree := parsed(t, "export.json")
	for _, at := range placesIn(tree["resources"], false) {
		id, _ := at.object["id"].(string)
		if at.key != slices.Min(slices.Collect(maps.Keys(at.object))) || strings.Contains(id, "secrets") || strings.Contains(id, "dnszones") ||
			at.object["state"] == "Disabled" || at.object["isCompressionEnabled"] == false || at.object["type"] == "ManagedCertificate" || at.object["parameters"] != nil && len(at.object) == 1 {
			continue // not the object's first field, or one that is passed over whole
		}
		at.object["novelty"] = "on"
		if got := outcome(Import(arm.Input{Template: arm.File{Name: "t.json", Data: encoded(t, tree)}})); !strings.Contains(got, "novelty") {
			t.Errorf("nothing is said of the novelty in %v", at.object)
		}
		delete(at.object, "novelty")
	}
}

func FuzzImport(f *testing.F) {
	for _, file := range templates(f) {
		f.Add(file.Data)
	}
	f.Fuzz(func(t *testing.T, data []byte) { holds(t, t.TempDir(), data) })
}
