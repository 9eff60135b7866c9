package arm

import (
	"cmp"
	"slices"
	"strings"
)

// decl is a resource as the template declares it. Its parts are evaluated when
// they are first needed, since reference() may ask for them in any order.
type decl struct {
	scope  *scope
	raw    *Value
	parent *instance // if it is nested in another resource

	copies    once // the loop's count
	instances []*instance
}

// instance is a declaration in one turn of its loop.
type instance struct {
	*decl
	env      env
	children []*decl

	identity once // the id
	fullType string
	name     []string
	key      string // the id in lower case

	wanted, body, outputs once
	inner                 *scope
	contents              once // of a deployment: null, or why inner is nil
}

// fate is what a resource inherits from the deployments around it.
type fate struct {
	skipped   bool
	undecided *Value
}

func (s *scope) declare(resources *Value, parent *instance) []*decl {
	if resources == nil {
		return nil
	}
	if resources.kind != Array && resources.kind != Object && resources.kind != Null {
		s.unread(errorAt(resources.pos, "the resources are %s; write them out as an array", resources.kind))
	}
	decls := make([]*decl, len(resources.items))
	for i, raw := range resources.items {
		s.spend(1)
		decls[i] = &decl{scope: s, raw: raw, parent: parent}
		if resources.kind == Object {
			s.symbols[s.fold(resources.keys[i])] = decls[i]
		}
	}
	return decls
}

func (e *evaluator) unread(err *Error) { e.result.Unread = append(e.result.Unread, err) }

// unroll returns the instances. A loop whose count is not settled has one.
func (d *decl) unroll() []*instance {
	n, loop := d.scope.env, d.raw.Get("copy")
	if d.parent != nil {
		n = d.parent.env
	}
	d.copies.get(n.evaluator, "the loop's count", func() *Value {
		if loop == nil {
			d.add(n)
			return n.number(1)
		}
		count, name := n.count(loop), n.expand(loop.Get("name")).text
		turn := func(index *Value) {
			inner := n
			inner.loop, inner.loops = index, &binding{name, index, n.loops}
			d.add(inner)
		}
		if !settled(count) {
			turn(n.blocked("copyIndex", count))
		}
		times, _ := count.Int()
		for i := range times {
			turn(n.number(i))
		}
		return count
	})
	return d.instances
}

func (d *decl) add(n env) {
	defer n.move(d.raw.pos)()
	if n.instances++; n.instances > maxResources {
		n.abort("the template has more than %d resources; split it", maxResources)
	}
	in := &instance{decl: d, env: n}
	in.children = d.scope.declare(d.raw.Get("resources"), in)
	d.instances = append(d.instances, in)
}

func (in *instance) condition() *Value {
	return in.wanted.get(in.env.evaluator, "the condition", func() *Value { return in.env.condition(in.raw.Get("condition")) })
}

func (in *instance) existing() bool { return isTrue(in.raw.Get("existing")) }

// id works out the instance's type, name and id.
func (in *instance) id() *Value {
	n := in.env
	return in.identity.get(n.evaluator, "the resource's name", func() *Value {
		defer n.move(in.raw.pos)()
		name := n.expand(in.raw.Get("name"))
		if fault := in.identify(name); fault != nil {
			return fault
		}
		id := n.hideIf(name.secret || in.parent != nil && in.parent.id().secret, in.locate())
		in.key = strings.ToLower(id.text)
		return id
	})
}

func (in *instance) identify(name *Value) (fault *Value) {
	n := in.env
	kind := n.expand(in.raw.Get("type"))
	switch {
	case kind.kind == Failed:
		return kind
	case kind.kind == Unknown:
		return n.fail("the resource's type is known only at deployment; %s", setAdvice(kind))
	case kind.kind != String || kind.text == "":
		return n.fail(`the resource has no type; give it "type"`)
	}
	n.spend((len(kind.text) + len(name.text)) / itemsPerStep)
	in.fullType, _, _ = strings.Cut(strings.Trim(kind.text, "/"), "@")
	in.name = strings.Split(name.text, "/")
	if p := in.parent; p != nil {
		parentID := p.id()
		namespace, _, _ := strings.Cut(in.fullType, "/")
		if !strings.Contains(namespace, ".") {
			in.fullType = p.fullType + "/" + in.fullType
		}
		if len(in.name) < strings.Count(in.fullType, "/") {
			if in.name = slices.Concat(p.name, in.name); parentID.kind == Failed {
				return parentID
			}
		}
	}
	levels := strings.Count(in.fullType, "/")
	switch {
	case name.kind == Failed:
		return name
	case name.text == "":
		return n.fail(`the resource has no name; give it "name"`)
	case len(in.name) < levels && name.kind == Unknown:
		return n.fail("the resource's name is known only at deployment; %s", setAdvice(name))
	case len(in.name) != levels || slices.Contains(in.name, ""):
		return n.fail("the name %s does not fit the type %s; give it %d parts, with / between them", name, quote(in.fullType), levels)
	}
	return nil
}

func (in *instance) locate() *Value {
	n := in.env
	to, fault := in.target()
	if fault != nil {
		return fault
	}
	if strings.EqualFold(in.fullType, "Microsoft.Resources/resourceGroups") {
		return n.marked(target{to.subscription, in.name[0]}.id())
	}
	base := to.id()
	switch extended := n.expand(in.raw.Get("scope")); {
	case extended.kind == Failed:
		return extended
	case strings.HasPrefix(extended.text, "/"):
		base = strings.TrimSuffix(extended.text, "/")
	case extended.text != "":
		base += "/providers/" + extended.text
	}
	return n.marked(joinID(base, in.fullType, in.name))
}

// target is where the resource is, or where a deployment puts its resources.
func (in *instance) target() (to target, fault *Value) {
	to = in.scope.target
	subscription, group := in.env.expand(in.raw.Get("subscriptionId")), in.env.expand(in.raw.Get("resourceGroup"))
	switch {
	case subscription.kind == Failed:
		return to, subscription
	case group.kind == Failed:
		return to, group
	case subscription.text != "":
		to = target{subscription: subscription.text}
	}
	if group.text != "" {
		to.group = group.text
	}
	return to, nil
}

// declared returns what Resource.Body holds.
func (in *instance) declared() *Value {
	n := in.env
	return in.body.get(n.evaluator, "the resource", func() *Value {
		defer n.move(in.raw.pos)()
		var all []member
		for key, raw := range in.raw.Fields() {
			switch n.fold(key) {
			case "condition", "copy", "dependson", "resources", "comments", "metadata":
				continue
			case "properties":
				if in.isDeployment() {
					continue
				}
			}
			all = append(all, member{key, n.expand(raw)})
		}
		return n.object(all...)
	})
}

// list adds resources to the result.
func (e *evaluator) list(decls []*decl, inherited fate) {
	for _, d := range decls {
		for _, in := range d.unroll() {
			e.listOne(in, inherited)
		}
	}
}

func (e *evaluator) listOne(in *instance, inherited fate) {
	defer e.move(in.raw.pos)()
	id, count, condition := in.id(), in.copies.value, in.condition()
	if inherited.undecided == nil && count.kind == Unknown {
		inherited.undecided = count
	}
	own := fate{inherited.skipped || isFalse(condition), inherited.undecided}
	if own.undecided == nil && condition.kind == Unknown {
		own.undecided = condition
	}
	r := &Resource{Type: in.fullType, Name: in.name, ID: id.text, Pos: in.raw.pos, SecretName: id.secret, Skipped: own.skipped, Existing: in.existing()}
	if !r.Skipped {
		r.Body, r.Undecided = in.declared(), own.undecided
		r.Err = cmp.Or(count.err, condition.err, id.err, r.Body.err)
		if e.size += r.Body.size; e.size > maxResultSize {
			e.abort("the resources come to more than %d MiB; split the template", maxResultSize>>20)
		}
		if !r.Existing && r.Err == nil {
			e.deployed[in.key] = in
		}
	}
	e.result.Resources = append(e.result.Resources, r)
	if in.isDeployment() && !r.Existing {
		e.listContents(in, own, cmp.Or(count.err, condition.err))
	} else if r.Type == "" && r.Err != nil {
		e.unread(r.Err)
	}
	// As in Azure, a resource's condition does not reach its children.
	e.list(in.children, inherited)
}
