package translate

import (
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

type matchState struct{}

// conditions translates the list at path, such as rule_sets.site[0].when.
func (t *translation) conditions(path string, when []tenant.Condition) []*fb.ConditionT { return nil }

// text checks text with variables, which is at path and is to go in place. It returns nil
// if it has recorded a problem. An image holds the source, for match.ParseText.
func (t *translation) text(path, source string, place match.Place) *match.Text {
	text, err := match.ParseText(source, place)
	if err != nil {
		t.fail(path, "%v", err)
		return nil
	}
	return text
}
