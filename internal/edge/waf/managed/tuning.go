package managed

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/corazawaf/coraza/v3/collection"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
)

// Tuning is how one tenant uses a Set, of any version. It is safe for concurrent use.
// The zero value is the Core Rule Set as it comes.
type Tuning struct {
	// BodyLimit is how many bytes of a request's body are inspected.
	BodyLimit int
	// BlocksOversize says that a longer body is an offence.
	BlocksOversize bool
	// Responses says that responses are inspected too.
	Responses bool
	// Rules up to Paranoia add to the score, and those up to LogParanoia run.
	Paranoia, LogParanoia int

	threshold             int
	methods               string
	contentTypes          []string
	overrides, exclusions []adjustment
	conditions            match.Program
}

// adjustment is an override or an exclusion.
type adjustment struct {
	ranges      [][2]int
	tags, names []string
	when        match.Test
	conditional bool
	action      byte
	field       image.ExclusionField
	comparison  byte
}

const defaultThreshold = 5

// NewTuning loads one of a tenant's tunings, and tells grew the bytes that it comes to hold.
// Its texts are the image's own.
func NewTuning(tenant *fb.Tenant, source *fb.Managed, grew func(bytes int)) (*Tuning, error) {
	t := &Tuning{
		BodyLimit: int(source.BodyLimit()), BlocksOversize: source.BlocksOversize(), Responses: source.Responses(),
		Paranoia: max(int(source.Paranoia()), 1), threshold: int(source.Threshold()),
		methods:      strings.Join(texts(source.MethodsLength(), source.Methods), " "),
		contentTypes: texts(source.ContentTypesLength(), source.ContentTypes),
		conditions:   match.Program{Tenant: tenant, Grew: grew},
	}
	t.LogParanoia = max(int(source.LogParanoia()), t.Paranoia)
	const textSize = int(unsafe.Sizeof(""))
	size := int(unsafe.Sizeof(*t)) + len(t.methods) + textSize*len(t.contentTypes)
	load := func(count int, at func(*fb.Adjustment, int) bool) (all []adjustment, err error) {
		all = make([]adjustment, count)
		for i := 0; i < count && err == nil; i++ {
			var from fb.Adjustment
			at(&from, i)
			a := &all[i]
			a.action, a.field, a.comparison = from.Action(), image.ExclusionField(from.Field()), from.Comparison()
			a.tags, a.names = texts(from.TagsLength(), from.Tags), texts(from.NamesLength(), from.Names)
			for j := 0; j+1 < from.RangesLength(); j += 2 {
				a.ranges = append(a.ranges, [2]int{int(from.Ranges(j)), int(from.Ranges(j + 1))})
			}
			if a.conditional = from.WhenLength() > 0; a.conditional {
				a.when, err = t.conditions.Add(from.WhenLength(), from.When)
			}
			size += int(unsafe.Sizeof(*a)) + textSize*(len(a.tags)+len(a.names)+len(a.ranges))
		}
		return all, err
	}
	var err error
	if t.overrides, err = load(source.OverridesLength(), source.Overrides); err != nil {
		return nil, err
	}
	if t.exclusions, err = load(source.ExclusionsLength(), source.Exclusions); err != nil {
		return nil, err
	}
	if grew != nil {
		grew(size + t.conditions.Size())
	}
	return t, nil
}

func texts(count int, at func(int) []byte) []string {
	all := make([]string, count)
	for i := range all {
		text := at(i)
		all[i] = unsafe.String(unsafe.SliceData(text), len(text))
	}
	return all
}

// configure sets the variables by which the Core Rule Set is tuned. It gives defaults to those that are unset.
func (t *Tuning) configure(tx collection.Map, contentTypes []string) {
	tx.SetIndex("blocking_paranoia_level", 0, strconv.Itoa(max(t.Paranoia, 1)))
	tx.SetIndex("detection_paranoia_level", 0, strconv.Itoa(max(t.Paranoia, t.LogParanoia, 1)))
	tx.SetIndex("inbound_anomaly_score_threshold", 0, strconv.Itoa(cmp.Or(t.threshold, defaultThreshold)))
	if t.methods != "" {
		tx.SetIndex("allowed_methods", 0, t.methods)
	}
	if len(t.contentTypes) == 0 {
		return
	}
	// The rules know no wildcards, so they are given the request's own type if it is allowed.
	allowed := "none"
	for _, value := range contentTypes {
		if value = mediaType(value); fitsAny(value, t.contentTypes) {
			allowed += " |" + value + "|"
		}
	}
	tx.SetIndex("allowed_request_content_type", 0, allowed)
}

// mediaType returns a Content-Type in lower case, without its parameters.
func mediaType(value string) string {
	if end := strings.IndexAny(value, "; \t"); end >= 0 {
		value = value[:end]
	}
	return strings.ToLower(value)
}

func fitsAny(value string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, suffix, wild := strings.Cut(pattern, "*")
		rest, ok := strings.CutPrefix(value, prefix)
		return ok && (rest == "" && !wild || wild && strings.HasSuffix(rest, suffix))
	})
}

func (a *adjustment) covers(r *rule) bool {
	return len(a.ranges)+len(a.tags) == 0 ||
		slices.ContainsFunc(a.ranges, func(ids [2]int) bool { return ids[0] <= r.id && r.id <= ids[1] }) ||
		slices.ContainsFunc(a.tags, func(tag string) bool {
			return slices.ContainsFunc(r.tags, func(own string) bool { return strings.EqualFold(own, tag) })
		})
}

// holds tests the conditions. A request that cannot be tested gets the stricter outcome.
func (t *Tuning) holds(a *adjustment, s *match.Subject) bool {
	return !a.conditional || t.conditions.Holds(a.when, s) || s.Err() != nil && a.action == image.OverrideBlock
}

func (t *Tuning) override(r *rule, s *match.Subject) byte {
	for i := len(t.overrides) - 1; i >= 0; i-- {
		if a := &t.overrides[i]; a.covers(r) && t.holds(a, s) {
			return a.action
		}
	}
	return image.OverrideScore
}

// exclusionsOf appends those that hold for a rule and a request.
func (t *Tuning) exclusionsOf(found []*adjustment, r *rule, s *match.Subject) []*adjustment {
	for i := range t.exclusions {
		if a := &t.exclusions[i]; a.covers(r) && t.holds(a, s) {
			found = append(found, a)
		}
	}
	return found
}

var comparisons = [...]func(name, given string) bool{
	image.NameEquals: func(name, given string) bool { return name == given }, image.NameBeginsWith: strings.HasPrefix,
	image.NameEndsWith: strings.HasSuffix, image.NameContains: strings.Contains,
}

func excludes(exclusions []*adjustment, field image.ExclusionField, name string) bool {
	if field.Caseless() {
		name = strings.ToLower(name)
	}
	return slices.ContainsFunc(exclusions, func(a *adjustment) bool {
		return (a.field == field || a.field == image.ExcludeArg && field <= image.ExcludeJSON) &&
			(len(a.names) == 0 || slices.ContainsFunc(a.names, func(given string) bool { return comparisons[a.comparison](name, given) }))
	})
}
