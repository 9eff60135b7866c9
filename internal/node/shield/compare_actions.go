package shield

import (
	"crypto/sha256"
	"encoding/json"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// scripting returns, for each rule set, a digest of the actions that it runs, of when it
// runs them, and of the data that they can read. It is nil for a set that runs none.
func scripting(img *image.Image) [][]byte {
	sets := make([][]byte, img.RuleSetsLength())
	if img.ActionsLength() == 0 {
		return sets
	}
	data := sandbox.DataOf(&img.Tenant).Digest()
	actions := make([][]byte, img.ActionsLength())
	var action fb.Action
	for i := range actions {
		img.Actions(&action, i)
		actions[i] = digestOf(action.UnPack())
	}
	var set fb.RuleSet
	var rule fb.Rule
	for i := range sets {
		img.RuleSets(&set, i)
		for j := range set.RulesLength() {
			if set.Rules(&rule, j); rule.ActionsLength() == 0 {
				continue
			}
			runs := rule.UnPack()
			parts := []any{sets[i], data, runs.When}
			for _, index := range runs.Actions {
				parts = append(parts, actions[index])
			}
			sets[i] = digestOf(parts...)
		}
	}
	return sets
}

func digestOf(parts ...any) []byte {
	hash := sha256.New()
	encoder := json.NewEncoder(hash)
	for _, part := range parts {
		_ = encoder.Encode(part) // each is plain data
	}
	return hash.Sum(nil)
}
