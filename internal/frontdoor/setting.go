package frontdoor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/frontdoor/arm"
	"github.com/bulkhead/bulkhead/internal/lazy"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// How placeholders are marked. No name under .invalid ever resolves (RFC 6761).
const (
	placeholderDomain = ".placeholder.invalid"
	placeholderWord   = "PLACEHOLDER-"
)

// Setting is something that --set can give.
type Setting struct {
	Name string
	// Value stands for what it takes, such as URL.
	Value string
	About string
}

var safeInShell = lazy.Regexp(`^[\w./=-]+$`)

// Flag returns the setting as it is typed in a shell.
func (s Setting) Flag() string {
	pair := s.Name + "=" + s.Value
	if !safeInShell().MatchString(pair) {
		pair = "'" + strings.ReplaceAll(pair, "'", `'\''`) + "'"
	}
	return "--set " + pair
}

// settings tracks what --set gave, and what it has yet to give.
type settings struct {
	// given and asked go by names in lower case. asked has them as they are shown.
	given, asked map[string]string
	// misfit is the first value given that cannot be used.
	misfit error
	about  map[string]string
	// awaited has the placeholders that the output has, and the resources that wait for each.
	awaited      map[Setting][]*resource
	redirections []Setting
}

func newSettings(set map[string]string, deployed *arm.Result) settings {
	s := settings{given: map[string]string{}, asked: map[string]string{}, about: map[string]string{}, awaited: map[Setting][]*resource{}}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		s.given[strings.ToLower(name)] = set[name]
	}
	for _, p := range deployed.Placeholders {
		s.about[p.Name] = fmt.Sprintf("%s (%s)", p.About, p.Pos)
	}
	return s
}

// setting returns the first of the names that --set gave, and its value.
func (s *settings) setting(names ...string) (name, value string) {
	for _, candidate := range slices.Backward(names) {
		key := strings.ToLower(candidate)
		s.asked[key] = candidate
		if given, ok := s.given[key]; ok {
			name, value = candidate, given
		}
	}
	return name, value
}

func (s *settings) refuse(name, why string) {
	if s.misfit == nil {
		s.misfit = fmt.Errorf("--set %s: %s", name, why)
	}
}

// checkSettings fails for a --set that has no effect.
func (im *importer) checkSettings(parametersFile string, deployed *arm.Result) error {
	known := slices.Concat(deployed.Parameters, slices.Sorted(maps.Keys(im.about)), slices.Sorted(maps.Values(im.asked)))
	known = slices.DeleteFunc(known, func(name string) bool { return strings.HasSuffix(name, ".*") })
	for _, name := range deployed.Unused {
		key := strings.ToLower(name)
		if _, given := im.given[key]; !given {
			im.add(Note{Level: Lost, Pos: arm.Pos{File: parametersFile}, Text: "the template has no parameter " + tenant.Quote(name)})
		} else if im.asked[key] == "" {
			fix := "import without it to see the names"
			if guess := tenant.Closest(name, known); guess != "" {
				fix = "did you mean " + guess + "?"
			}
			return fmt.Errorf("--set %s names no parameter, placeholder, origin, endpoint or domain of %s; %s", name, im.file, fix)
		}
	}
	return im.misfit
}

// await lists the placeholders that a value waits for, and returns the flags that fill them.
func (r *resource) await(v *arm.Value) string {
	var flags []string
	for _, name := range v.Needs() {
		s := Setting{name, "VALUE", cmp.Or(r.im.about[name], "known only at deployment")}
		r.lacks(s)
		flags = append(flags, s.Flag())
	}
	return cmp.Or(strings.Join(flags, " "), "a value that only Azure knows")
}

func (r *resource) lacks(s Setting) { r.im.awaited[s] = append(r.im.awaited[s], r) }

// hold accounts for a hidden value that becomes a placeholder.
func (p *property) hold() {
	if p.skip(); p.value.Secret() {
		p.note(Security, "has a placeholder for a secure value (%s); give its parameter with --set, or put it in the file yourself", p.path)
	}
	p.owner.await(p.value)
}

// host returns a host name, or a placeholder for it that cannot resolve.
func (p *property) host() string {
	if !p.hidden() {
		return strings.TrimSpace(p.word())
	}
	if p.hold(); p.value.Secret() {
		return hostLabel(p.owner.name) + placeholderDomain
	}
	if strings.HasPrefix(p.value.Text(), "*.") {
		return "*." + hostLabel(p.value.Text()) + placeholderDomain
	}
	return hostLabel(p.value.Text()) + placeholderDomain
}

// placeholders returns, by name, those that some resources wait for, or with nil all.
func (s *settings) placeholders(of map[*resource]bool) (found []Setting) {
	for setting, waiting := range s.awaited {
		if of == nil || slices.ContainsFunc(waiting, func(r *resource) bool { return of[r] }) {
			found = append(found, setting)
		}
	}
	slices.SortFunc(found, func(a, b Setting) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.About, b.About)) })
	return found
}
