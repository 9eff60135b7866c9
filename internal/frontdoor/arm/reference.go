package arm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// find returns the resource that a symbolic name, an id or a name means, if the
// template declares it.
func (s *scope) find(target string) *instance {
	key := strings.ToLower(target)
	if in := s.findSymbol(key); in != nil {
		return in
	}
	fullType, name := splitID(key)
	for from := s; from != nil; from = from.parent {
		in := s.search(from.decls, func(in *instance) bool { return in.key == key })
		if in == nil && (fullType == "" || !strings.HasPrefix(key, "/") || strings.EqualFold(fullType, deploymentType)) {
			in = s.search(from.decls, func(in *instance) bool {
				return len(in.name) == len(name) && (fullType == "" || strings.EqualFold(in.fullType, fullType)) &&
					slices.EqualFunc(in.name, name, strings.EqualFold)
			})
		}
		if in != nil {
			return in
		}
	}
	return s.deployed[key]
}

// findSymbol reads "name" or "name[2]".
func (s *scope) findSymbol(key string) *instance {
	symbol, index, _ := strings.Cut(strings.TrimSuffix(key, "]"), "[")
	i, err := strconv.Atoi(cmp.Or(index, "0"))
	if d := s.symbols[symbol]; d != nil && err == nil && i >= 0 && i < len(d.unroll()) {
		return d.instances[i]
	}
	return nil
}

// search prefers a resource that is deployed to one of the same name that is not.
func (e *evaluator) search(decls []*decl, matches func(*instance) bool) (skipped *instance) {
	for _, d := range decls {
		for _, in := range d.unroll() {
			if e.searched++; e.searched%32 == 0 {
				e.spend(1)
			}
			found := in
			if in.identity.busy || in.id().kind == Failed || !matches(in) {
				found = e.search(in.children, matches)
			}
			if found != nil && !isFalse(found.condition()) {
				return found
			}
			skipped = cmp.Or(skipped, found)
		}
	}
	return skipped
}

// splitID returns the type and name in an id, or in "Namespace/type/name". Of
// anything else it returns no type, and the whole as the name.
func splitID(id string) (fullType string, name []string) {
	const providers = "/providers/"
	for i := len(id) - len(providers); i >= 0; i-- {
		if strings.EqualFold(id[i:i+len(providers)], providers) {
			id = id[i+len(providers):]
			break
		}
	}
	parts := strings.Split(id, "/")
	if len(parts) < 3 || !strings.Contains(parts[0], ".") {
		return "", parts
	}
	types := parts[:1:1]
	for i := 1; i+1 < len(parts); i += 2 {
		types, name = append(types, parts[i]), append(name, parts[i+1])
	}
	return strings.Join(types, "/"), name
}

// stemOf names what only Azure knows of a resource: after the resource if its
// name is known, and else after its type, as in sites and sites2. The second
// form is always accepted, so it stays good when Input.Set settles the name.
func (e *evaluator) stemOf(id *Value) *stem {
	key := strings.ToLower(id.text)
	if s := e.stems[key]; s != nil {
		return s
	}
	fullType, parts := splitID(id.text)
	fullType = cmp.Or(fullType, "resource")
	kind, name := plainName(fullType[strings.LastIndex(fullType, "/")+1:]), strings.Join(parts, ".")
	s := &stem{name: e.label(kind), about: "known once a resource with a secure name is deployed"}
	if !id.secret {
		s.about = fmt.Sprintf("known once %s %s is deployed", shorten(fullType), quote(strings.Join(parts, "/")))
		if name != "" && !strings.Contains(name, "${") {
			s.name, s.alias = e.label(plainName(name)), s.name
		}
	}
	e.stems[key] = s
	return s
}

// label returns name, with a number if another resource has it already.
func (e *evaluator) label(name string) string {
	key := strings.ToLower(name)
	if e.labels[key]++; e.labels[key] == 1 {
		return name
	}
	return e.label(name + strconv.Itoa(e.labels[key]))
}

// resolveTarget returns the id of what an argument of reference() means, and
// its declaration if there is one.
func (c *call) resolveTarget() (*Value, *instance) {
	c.spend(len(c.text(0)) / itemsPerStep)
	if in := c.scope.find(c.text(0)); in != nil {
		return in.id(), in
	}
	if c.args[0].kind == String && !strings.Contains(c.text(0), "/") {
		return c.fail("the template has no resource %s; give %s a resourceId()", c.args[0], c.name), nil
	}
	return c.args[0], nil
}

func reference(c *call) *Value {
	id, in := c.resolveTarget()
	if symbol, _, indexed := strings.Cut(c.text(0), "[${"); indexed && c.scope.symbols[strings.ToLower(symbol)] != nil {
		return c.blocked(c.name, c.args[0])
	}
	return c.referenced(id, in, strings.EqualFold(c.text(2), "full"))
}

func (e *evaluator) referenced(id *Value, in *instance, full bool) *Value {
	if id.kind == Failed {
		return id
	}
	rest := e.stemOf(id)
	var body, properties *Value
	switch {
	case in == nil, in.existing(), in.isDeployment() && in.isLinked():
	case in.isDeployment():
		if properties = in.results(); !full {
			return properties
		}
	case !isFalse(in.condition()):
		body = in.declared()
		properties = body.Get("properties")
	}
	if fullType, name := splitID(id.text); strings.HasPrefix(strings.ToLower(fullType), "microsoft.network/dnszones/") && len(name) == 2 && settled(properties) {
		fqdn := e.marked(strings.TrimPrefix(name[1]+"."+name[0]+".", "@.")) // templates name a custom domain by its record
		properties = e.object(append(members(properties), member{"fqdn", e.hideIf(id.secret, fqdn)})...)
	}
	if properties.Kind() == Null {
		properties = e.opaque(rest)
	}
	if properties = rest.open(properties); !full {
		return properties
	}
	whole := e.object(slices.Concat(members(body), members(e.resourceInfo(id)), []member{{"properties", properties}})...)
	return rest.open(whole)
}

func (e *evaluator) resourceInfo(id *Value) *Value {
	if id.kind == Failed {
		return id
	}
	fullType, name := splitID(id.text)
	return e.object(member{"id", id}, member{"resourceId", id}, member{"type", e.str(fullType)},
		member{"name", e.hideIf(id.secret, e.marked(strings.Join(name, "/")))})
}

func references(c *call) *Value {
	d := c.scope.symbols[strings.ToLower(c.text(0))]
	if d == nil {
		return c.fail("the template has no resource %s; give references the symbolic name of a loop", c.args[0])
	}
	var all []*Value
	for _, in := range d.unroll() {
		if !settled(d.copies.value) || !settled(in.condition()) {
			return c.blocked(c.name, d.copies.value, in.condition())
		}
		if isTrue(in.condition()) {
			all = append(all, c.referenced(in.id(), in, strings.EqualFold(c.text(1), "full")))
		}
	}
	return c.array(all)
}

// listSecrets stands for listKeys and every other function that begins with list.
func listSecrets(c *call) *Value {
	id, in := c.resolveTarget()
	if id.kind == Failed {
		return id
	}
	if in != nil && in.isDeployment() && !in.isLinked() { // listOutputsWithSecureValues
		outputs := in.results().Get("outputs")
		if !settled(outputs) {
			return outputs
		}
		all := members(outputs)
		for i, m := range all {
			all[i].value = m.value.Get("value")
		}
		return c.object(all...)
	}
	return c.hide(c.placeholder(c.stemOf(id).child(c.name)))
}
