package frontdoor

import (
	"cmp"
	"reflect"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/lazy"
)

// maxName leaves room for a suffix in a name of 63.
const maxName = 50

var (
	// gaps finds what is missing in a value that is known only at deployment.
	gaps       = lazy.Regexp(`\$\{[^}]*\}`)
	uniqueGaps = lazy.Regexp(`(?i)\$\{(\w+\()?uniqueString[^}]*\}`)
	notInName  = lazy.Regexp(`[^A-Za-z0-9._-]+`)
	notInLabel = lazy.Regexp(`[^a-z0-9]+`)
)

// cleanName makes a name that a tenant file takes, or "". The part that only keeps it unique in Azure goes.
func cleanName(text string) string {
	text = strings.Trim(notInName().ReplaceAllString(uniqueGaps().ReplaceAllString(text, ""), "-"), "._-")
	return strings.TrimRight(strings.ReplaceAll(text[:min(len(text), maxName)], "--", "-"), "._-")
}

// hostLabel makes one label of a host name.
func hostLabel(text string) string {
	text = strings.Trim(notInLabel().ReplaceAllString(strings.ToLower(text), "-"), "-")
	return cmp.Or(strings.TrimRight(text[:min(len(text), 63)], "-"), "value")
}

// names counts the uses of each name, in lower case.
type names map[string]int

// take returns name, with a number after it if it is taken.
func (n names) take(name string) string {
	key, free := strings.ToLower(name), name
	for n[strings.ToLower(free)] > 0 {
		n[key]++
		free = name + "-" + strconv.Itoa(n[key])
	}
	n[strings.ToLower(free)]++
	return free
}

// variants holds what resources become, where that depends on who uses them: an
// origin group on the protocol, and a rule set on the route's cache.
type variants[T any] struct {
	names names
	byUse map[use]*variant[T]
	of    map[*resource][]*variant[T]
}

type use struct {
	of  *resource
	how string
}

type variant[T any] struct {
	name  string
	value T
}

// get converts a resource once for each way to use it. Equal results share a
// name: the first has the resource's own, and later ones have suffix too.
func (v *variants[T]) get(r *resource, how, suffix string, convert func() T) *variant[T] {
	if v.names == nil {
		*v = variants[T]{names{guardSet: 1, headerSet: 1}, map[use]*variant[T]{}, map[*resource][]*variant[T]{}}
	}
	if known := v.byUse[use{r, how}]; known != nil {
		return known
	}
	made := &variant[T]{r.name, convert()}
	for _, known := range v.of[r] {
		if made.name = r.name + suffix; reflect.DeepEqual(known.value, made.value) {
			v.byUse[use{r, how}] = known
			return known
		}
	}
	made.name = v.names.take(made.name)
	v.byUse[use{r, how}], v.of[r] = made, append(v.of[r], made)
	return made
}

// unless returns the zero value for one that is the tenant file's default, so that it is not written.
func unless[T comparable](value, usual T) (written T) {
	if value != usual {
		written = value
	}
	return written
}
